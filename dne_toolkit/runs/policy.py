"""A trained policy that acts on the env's raw observations."""

import json
import os
import random
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property, reduce
from operator import getitem
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from .. import registry
from ..adapter import EnvAdapter
from ..encoding import trees
from ..encoding.actions import Actions
from ..encoding.layout import Layout, Leaf
from ..encoding.senses import Memory, Senses
from ..envs.batch import BatchEnv
from ..errors import DneError, InputError
from ..learners.rows import VecRows
from ..nets.state import from_arrays
from ..registry import Choice
from .directory import RunDirectory


@dataclass(frozen=True)
class Blueprint:
    """All that it takes to rebuild a run's model, with no env."""

    learner: Choice
    layout: Layout
    actions: Actions
    adapter: EnvAdapter
    repeat: int
    landmark: Sequence[Any]

    def describe(self) -> dict[str, Any]:
        return {
            "learner": self.learner.section(),
            "observation": [asdict(leaf) for leaf in self.layout.leaves],
            "actions": asdict(self.actions),
            "adapter": self.adapter.name,
            "repeat": self.repeat,
            "landmark": self.landmark,
        }

    @classmethod
    def from_description(cls, stored: dict[str, Any], learner: Any = None) -> "Blueprint":
        section = stored["learner"] | ({"name": learner} if learner else {})
        if not learner and ".py" in section["name"]:  # opening a run must not execute a file that it names
            raise InputError(f"this run's learner is the file {section['name']}; pass it as `learner=`")
        choice = registry.choose("learner", section, "learner")
        assert choice
        plain = stored["adapter"] == EnvAdapter.name
        adapter = EnvAdapter() if plain else registry.installed("env adapter", stored["adapter"])()
        layout = Layout([Leaf(**leaf) for leaf in stored["observation"]])
        return cls(choice, layout, Actions(**stored["actions"]), adapter, stored["repeat"], stored["landmark"])

    @cached_property
    def senses(self) -> Senses:
        return Senses(self.layout, self.actions, self.learner.settings.frames, self.learner.settings.recall)

    def fits(self, observation_space: gym.Space, action_space: gym.Space) -> bool:
        """Whether the policy can play there. Observations need the same shapes, but not the same bounds."""

        def shapes(layout: Layout) -> list[tuple[str, list[int]]]:
            return [(leaf.name, list(leaf.shape)) for leaf in layout.leaves]

        return shapes(Layout.of(observation_space)) == shapes(self.layout) and Actions.of(action_space) == self.actions

    def fits_description(self, stored: dict[str, Any]) -> bool:
        """Whether training can go on, which needs the very same spaces."""
        own = json.loads(json.dumps(self.describe()))
        return all(own[key] == stored.get(key) for key in ("observation", "actions"))

    def rows(self, venv: VecEnv) -> VecRows:
        """`venv`, whose observations have been through the adapter, as the model sees it."""
        return VecRows(venv, self.senses)

    def build(self, env: VecEnv | None, seed: int | None, device: str) -> BaseAlgorithm:
        if env is None:
            envs = self.learner.settings.envs
            env = BatchEnv(None, envs, self.senses.space, self.actions.space)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "You have specified a mini-batch size")
                return self.learner.cls(self.learner.settings).build(env, self.senses, seed, device)
        except (TypeError, AssertionError) as error:  # how SB3 refuses arguments
            raise InputError(f"the learner {self.learner.name!r} refused its settings: {error}") from error


class State(NamedTuple):
    """What a policy remembers within an episode, for each env."""

    memory: Memory
    actions: np.ndarray  # the last ones, flat
    hidden: tuple[np.ndarray, ...] | None = None  # a recurrent network's, (layers, envs, units)
    held: int = 0  # further calls for which the actions stand

    def of(self, envs: np.ndarray) -> "State":
        hidden = self.hidden and tuple(part[:, envs] for part in self.hidden)
        return State(Memory(*(part[envs] for part in self.memory)), self.actions[envs], hidden)


class Policy:
    """`model` is the SB3 algorithm; `blueprint.rows` turns a VecEnv into one that it can use."""

    def __init__(self, blueprint: Blueprint, device: str = "cpu") -> None:
        self.blueprint = blueprint
        with own_randomness():
            self.model = blueprint.build(None, None, device)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: np.ndarray | None = None,
    ) -> tuple[Any, Any]:
        """The action for an observation as `gym.make(ID)` gives it, or for a batch, and the next call's state."""
        path, axes = self.blueprint.landmark
        try:
            part = reduce(getitem, path, observation)
        except (LookupError, TypeError) as error:
            raise InputError(f"the observation must have {path}, as the env's do; got {observation!r:.80}") from error
        if np.ndim(part) != axes + 1:
            return self._predict_one(observation, None if np.any(episode_start) else state, deterministic, action_masks)
        count = len(part)
        starts = np.broadcast_to(state is None or (episode_start is not None and episode_start), count)
        masks = [None] * count if action_masks is None else action_masks
        outcomes = [
            self._predict_one(trees.take(observation, i), None if starts[i] else state[i], deterministic, masks[i])
            for i in range(count)
        ]
        return np.array([action for action, _ in outcomes]), [state for _, state in outcomes]

    def _predict_one(
        self, observation: Any, state: State | None, deterministic: bool, action_masks: np.ndarray | None
    ) -> tuple[Any, State]:
        if state is not None and state.held:  # it was trained with each action repeated
            state = state._replace(held=state.held - 1)
        else:
            rows = self.blueprint.layout.rows(self.blueprint.adapter.observe(observation), 1)
            state = self.act(rows, state, deterministic, action_masks)._replace(held=self.blueprint.repeat - 1)
        action = self.blueprint.actions.for_env(state.actions)[0]
        return action.item() if self.blueprint.actions.kind == "discrete" else action, state

    def act(
        self, rows: np.ndarray, state: State | None, deterministic: bool, action_masks: np.ndarray | None = None
    ) -> State:
        """Choose flat actions for a batch of rows. With no `state`, every env is at its episode's start."""
        senses, first = self.blueprint.senses, np.full(len(rows), state is None)
        state = state or State(senses.blank(len(rows)), np.zeros(len(rows)))
        memory = senses.perceive(state.memory, rows, state.actions, first)
        masks: dict[str, Any] = {} if action_masks is None else {"action_masks": action_masks}
        return State(memory, *self.model.predict(memory.seen, state.hidden, deterministic=deterministic, **masks))


@contextmanager
def own_randomness(seed: int | None = None) -> Iterator[None]:
    """Leave the caller's random streams as they were."""
    streams = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            if seed is not None:
                torch.default_generator.manual_seed(seed)
            yield
    finally:
        random.setstate(streams[0])
        np.random.set_state(streams[1])


@contextmanager
def quietly(seed: int) -> Iterator[None]:
    """One thread, as the cores are the agents', and random streams of our own."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with own_randomness(seed):
            yield
    finally:
        torch.set_num_threads(threads)


def load(directory: str | os.PathLike, agent: int | None = None, *, device: str = "cpu", learner: Any = None) -> Policy:
    """The best policy of a run, or the last one of `agent`. Pass `learner` if that was no installed plugin."""
    run = RunDirectory.open(directory)
    try:
        policy = Policy(Blueprint.from_description(run.manifest["policy"], learner), device)
        from_arrays(policy.model.policy, run.read_policy(agent))
    except DneError:
        raise
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"the run in {directory} is damaged: {' '.join(str(error).split())[:200]}") from error
    return policy
