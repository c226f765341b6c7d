"""The reward r_ext + alpha R_i. The three wrappers only feed this engine."""

import math
from collections.abc import Callable
from dataclasses import astuple
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch

from ..backend import Arrays, Backend, Transitions, nest, unnest
from ..board.protocol import Seat, Update
from ..encoding.actions import Actions
from ..errors import InputError, NotFiniteError
from ..registry import Choice
from ..settings import RewardSettings
from .decay import Returns
from .episodic import EpisodicVisits
from .normalise import Moments, RewardSize, standardise
from .novelty import TeamNovelty
from .scorer import Scorer
from .view import View

_CALIBRATION_STEPS = 32


class _Scores(NamedTuple):
    """The stages of a batch's bonus. Each has statistics of its own."""

    own: np.ndarray
    lifelong: np.ndarray
    episodic: np.ndarray
    final: np.ndarray


class RewardEngine:
    """Call `start` when episodes begin, then `step` for each step. Or `record` steps and `settle` them."""

    def __init__(
        self,
        observation_space: gym.Space,
        action_space: gym.Space,
        envs: int,
        backend: Choice | None,
        episodic: Choice | None,
        settings: RewardSettings,
        *,
        seat: Seat | None = None,
        features: Callable | None = None,
        device: str = "cpu",
        seed: int | None = None,
    ) -> None:
        if episodic and not episodic.cls.episodic:
            raise InputError(f"{episodic.name!r} is a lifelong backend, so give it as the backend, not as episodic")
        if backend is None:
            backend, episodic = episodic, None
        self.settings, self.observation_space, self.seat = settings, observation_space, seat
        self.view = View(observation_space, settings.keys, features)
        self.actions = Actions.of(action_space)
        self.frozen = False
        """While true, rewards are the env's own and nothing is learnt."""
        self.paced = True
        """Whether a slow sync delays the next, which makes a run depend on the clock."""
        self.steps = 0
        self.metrics: dict[str, float] = {}
        """The bonus's size, weight and share of the reward, and each backend's losses, at the last update."""
        self._device, self._envs = device, np.arange(envs)
        self._seeds = np.random.default_rng(torch.initial_seed() if seed is None else seed)
        self._backend = backend
        self.identity = self._describe(backend, episodic)
        self.novelty = TeamNovelty(self._build, self.identity, settings, seat) if backend else None
        self._episodic = Scorer(self._build(episodic)) if episodic else None
        self._visits = EpisodicVisits(self.view.layout, envs)
        self._final, self._lifelong = Moments(), Moments()
        self._returns, self._size = Returns(), RewardSize()
        self._last = np.zeros((envs, self.view.layout.size), self.view.layout.dtype)
        self._none_first = np.zeros(envs, bool)
        self._first = ~self._none_first
        self._running = [0.0] * envs
        self._batches: list[Transitions] = []
        self._rewards: list[float] = []
        self._scores: list[_Scores] = []
        self._next_sync = settings.sync_every
        self._reweigh()
        self.sync(publish=False)

    def start(self, rows: np.ndarray, envs: np.ndarray | slice = slice(None)) -> None:
        """New episodes begin at `rows`, in `envs`."""
        self._last, self._first = self._last.copy(), self._first.copy()  # recorded batches share these
        self._last[envs], self._first[envs] = rows, True

    def record(
        self, actions: Any, rows: np.ndarray, rewards: list[float], ended: list[int], live: np.ndarray | None = None
    ) -> Transitions | None:
        """Note one step of every env, or of those in the mask `live`. `ended` lists finished episodes."""
        count = len(rows)
        batch = Transitions(self._last, self.actions.flat(actions, count), rows, self._envs, self._first)
        self._last, self._first = rows, self._none_first
        if not math.isfinite(sum(rewards)):
            raise NotFiniteError("a reward from the env is NaN or infinite")
        if self.frozen:
            return None
        running = self._running
        for env in np.flatnonzero(batch.first).tolist() if batch.first is not self._none_first else ():
            running[env] = 0.0
        self._running = running = [total + reward for total, reward in zip(running, rewards, strict=True)]
        for env in ended:
            self._returns.add(running[env], self.settings.phi)
        if self.novelty is None:
            return None
        if live is not None:
            batch = Transitions(*(array[live] for array in batch))
            rewards = np.array(rewards)[live].tolist()
            if not rewards:
                return None
        self.steps += len(rewards)
        self._batches.append(batch)
        self._rewards += rewards
        return batch

    def step(
        self, actions: Any, rows: np.ndarray, rewards: list[float], ended: list[int], live: np.ndarray | None = None
    ) -> np.ndarray:
        """`record` a step and return its weighted bonus, (envs,)."""
        batch = self.record(actions, rows, rewards, ended, live)
        if batch is None:
            return np.zeros(len(rows))
        scores = self._score(batch)
        self._scores.append(scores)
        self._latest = batch, scores
        bonus = self._weigh(scores.final, self._final)
        if len(self._rewards) >= self.settings.update_every and self._seen_enough():
            scores = _Scores(*map(np.concatenate, zip(*self._scores, strict=True)))
            self._learn(Transitions.join(self._batches), scores)
        if live is None:
            return bonus
        spread = np.zeros(len(rows))
        spread[live] = bonus
        return spread

    def settle(self) -> np.ndarray | None:
        """The weighted bonus of all steps recorded since the last call, (steps, envs), in one pass."""
        if not self._batches:
            return None
        batch = Transitions.join(self._batches)
        return self._learn(batch, self._score(batch)).reshape(-1, len(self._envs))

    def rescore(self, obs: Any, flat_actions: np.ndarray, next_obs: Any) -> np.ndarray:
        """The weighted bonus that stored steps would earn now. Their episodes are gone, so it has no mask."""
        count = len(flat_actions)
        if self.novelty is None:
            return np.zeros(count)
        batch = Transitions.unordered(self.view.batch(obs, count), flat_actions, self.view.batch(next_obs, count))
        return self._weigh(self.novelty.mixed(batch, self.novelty.own.raw(batch)), self._lifelong)

    def latest(self) -> tuple[Transitions, np.ndarray]:
        """The last call of `step`, and (batch, 2) numbers for `rescore_rows`: what only its episode could tell."""
        batch, scores = self._latest
        return batch, np.stack([scores.episodic, scores.final != 0], 1).astype(np.float32)

    def rescore_rows(self, batch: Transitions, episodic: np.ndarray) -> np.ndarray:
        """The weighted bonus of stored steps: lifelong scores as of now, and episodic ones as they were."""
        assert self.novelty
        own = episodic[:, 0] if self.novelty.own.backend.episodic else self.novelty.own.raw(batch)
        final = self._combined(self.novelty.mixed(batch, own), episodic[:, 0]) * episodic[:, 1]
        return self._weigh(final, self._final)

    @property
    def extrinsic_weight(self) -> float:
        return 1.0 if self.frozen else self.settings.extrinsic_weight

    @property
    def decay(self) -> float:
        """alpha / alpha_0. With no use for the env's reward, success is no reason to stop exploring."""
        return self._returns.factor(self.settings) if self.settings.extrinsic_weight else 1.0

    @property
    def rewarded(self) -> bool:
        """Whether an episode has gained anything, or done better than another."""
        return self._returns.best > min(self._returns.worst, 0)

    @property
    def remembers_episodes(self) -> bool:
        return any(scorer.backend.episodic for scorer in self._scorers().values())

    def sync(self, publish: bool = True) -> None:
        """Publish this agent's backend and read the peers' now. It happens anyway every `sync_every` steps."""
        if self.novelty:
            self.novelty.sync(publish)

    def close(self) -> None:
        if self.seat:
            self.seat.close()
        self.seat = None
        if self.novelty:
            self.novelty.seat = None

    def state(self) -> Arrays:
        state = {name: np.array(astuple(part)) for name, part in self._statistics().items()}
        for name, scorer in self._scorers().items():
            state |= nest(name, scorer.state()) | nest(f"{name}-training", scorer.backend.training_state())
        return state | nest("mask", self._visits.hasher.state()) | {"steps": np.array(self.steps)}

    def load_state(self, state: Arrays) -> None:
        for name, part in self._statistics().items():
            part.__init__(*state[name].tolist())
        for name, scorer in self._scorers().items():
            scorer.load(Update(0, True, unnest(name, state)))
            scorer.backend.load_training_state(unnest(f"{name}-training", state))
        self._visits.hasher.load_state(unnest("mask", state))
        self.steps = int(state["steps"])
        self._next_sync = self.steps + self.settings.sync_every
        self._reweigh()
        if self.novelty:
            self.novelty.sync(whole=True)  # the peers' copies no longer follow from our changes

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"seat": None}  # a slot has one writer, so a copy explores alone

    def _seen_enough(self) -> bool:
        """Bins are fixed at the first update. With many envs, that must not come a few steps into their episodes."""
        return bool(self._final.count) or not self._visits.hasher.binned or len(self._batches) >= _CALIBRATION_STEPS

    def _score(self, batch: Transitions) -> _Scores:
        assert self.novelty
        own = episodic = self.novelty.own.raw(batch)
        lifelong = self.novelty.mixed(batch, own)
        if self._episodic:
            episodic = self._episodic.raw(batch)
        final = self._combined(lifelong, episodic)
        if self.settings.mask:
            final = final * (self._visits.count(batch) == 1)
        return _Scores(own, lifelong, episodic, final)

    def _combined(self, lifelong: np.ndarray, episodic: np.ndarray) -> np.ndarray:
        if not self._episodic:
            return lifelong
        other, settings = self._episodic.normalised(episodic), self.settings
        return lifelong * other if settings.combine == "product" else lifelong + settings.episodic_weight * other

    def _weigh(self, scores: np.ndarray, moments: Moments) -> np.ndarray:
        if self.settings.standardise:
            return standardise(scores, moments.mean, moments.deviation, self.weight)
        return self.weight * scores

    def _learn(self, batch: Transitions, scores: _Scores) -> np.ndarray:
        """Update everything from the recorded steps, and return their bonus under the new statistics."""
        assert self.novelty
        rewards = np.array(self._rewards)
        self._batches, self._rewards, self._scores = [], [], []
        first = not self._final.count
        if first:  # scores from before any bins or input statistics existed say nothing of later ones
            self._update_backends(batch)
            for scorer in self._scorers().values():
                scorer.moments.update(scorer.raw(batch))
            scores = self._score(batch)
        self.novelty.own.moments.update(scores.own)
        if self._episodic:
            self._episodic.moments.update(scores.episodic)
        self._lifelong.update(scores.lifelong)
        self._final.update(scores.final)
        self._size.update(rewards)
        self._reweigh()
        if not first:
            self._update_backends(batch)
        bonus = self._weigh(scores.final, self._final)
        size, earned = float(np.abs(bonus).mean()), abs(self.extrinsic_weight) * float(np.abs(rewards).mean())
        self.metrics |= {
            "bonus/score": float(scores.own.mean()),
            "bonus/weight": self.weight,
            "bonus/size": size,
            "bonus/reward_size": self._size.value,
            "bonus/share": size / (size + earned) if size else 0.0,
            "bonus/paid_steps": float((scores.final != 0).mean()),
            "bonus/peers": len(self.novelty.peers),
        }
        if self.steps >= self._next_sync and (self.novelty.rested or not self.paced):
            self._next_sync = self.steps + self.settings.sync_every
            self.sync()
        return bonus

    def _update_backends(self, batch: Transitions) -> None:
        self._visits.hasher.calibrate(batch.next_obs)
        for name, scorer in self._scorers().items():
            losses = scorer.backend.update(batch) or {}
            self.metrics |= {f"{name}/{key}": float(value) for key, value in losses.items()}

    def _reweigh(self) -> None:
        size = self._size.value if self.settings.relative else 1.0
        self.weight = self.settings.alpha * size * self.decay

    def _scorers(self) -> dict[str, Scorer]:
        scorers = {"backend": self.novelty.own if self.novelty else None, "episodic": self._episodic}
        return {name: scorer for name, scorer in scorers.items() if scorer}

    def _statistics(self) -> dict[str, Any]:
        return {"final": self._final, "lifelong": self._lifelong, "returns": self._returns, "size": self._size}

    def _build(self, choice: Choice | None = None) -> Backend:
        choice = choice or self._backend
        assert choice
        with torch.random.fork_rng(devices=[]):  # a peer's arrival must not disturb the user's random stream
            torch.default_generator.manual_seed(int(self._seeds.integers(2**31)))
            return choice.cls(self.view.layout, self.actions, choice.settings, len(self._envs), self._device)

    def _describe(self, *choices: Choice | None) -> str:
        backends = " and ".join(f"{choice.cls.name}({choice.settings})" for choice in choices if choice)
        parts = ", ".join(f"{leaf.name or 'observation'} {tuple(leaf.shape)}" for leaf in self.view.layout.leaves)
        return f"{backends or 'no backend'} on {parts}"
