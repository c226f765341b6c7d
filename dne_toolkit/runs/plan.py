"""Everything that a run needs, resolved and checked before any process starts."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import torch
from stable_baselines3.common.callbacks import BaseCallback

from .. import registry
from ..board.protocol import Seat
from ..encoding.actions import Actions
from ..encoding.layout import Layout, landmark
from ..envs.source import EnvSource, adapter_of, find_env
from ..errors import InputError, unknown
from ..imports import import_object
from ..registry import Choice
from ..reward.engine import RewardEngine
from ..reward.mixing import own_weight
from ..settings import EnvSettings, RunSettings, validate
from . import defaults
from .config import Config, merge, overlay
from .policy import Blueprint

Env = str | Callable[[], gym.Env]


@dataclass(frozen=True)
class Plan:
    settings: RunSettings
    source: EnvSource
    blueprint: Blueprint
    backend: Choice | None
    episodic: Choice | None
    features: Callable | None
    callbacks: tuple[Any, ...]
    """SB3 callbacks, or functions that make one."""

    @property
    def budget(self) -> int:
        """Each agent's steps."""
        envs = self.blueprint.learner.settings.envs
        return max(self.settings.steps // self.settings.agents // envs, 1) * envs

    def engine(self, seat: Seat | None = None, seed: int | None = None, device: str = "cpu") -> RewardEngine:
        reward = self.settings.reward
        if seat is None:  # with no peers, the whole weight is the agent's own
            reward = reward.model_copy(update={"own_weight": None, "peer_weight": None})
        return RewardEngine(
            self.source.observation_space, self.source.action_space, self.blueprint.learner.settings.envs,
            self.backend, self.episodic, reward,
            seat=seat, features=self.features, device=device, seed=seed,
        )  # fmt: skip


def make_source(section: Mapping[str, Any], preset: str | None = None) -> tuple[EnvSource, Config]:
    """The env of the `env` section, whose `id` may be a factory, and its family's default settings."""
    given = section.get("id")
    if isinstance(given, gym.Env) or not (isinstance(given, str) or callable(given)):
        raise InputError(f"the env must be an id, or a function that makes a new env; got {given!r}")
    factory, spec = (None, find_env(given)) if isinstance(given, str) else (given, None)
    adapter = adapter_of(spec, factory)
    family = adapter.defaults(spec, preset)
    # A factory's env is as its author wants it.
    values = overlay({} if factory else family.get("env"), {**section, "id": None if factory else given})
    return EnvSource(validate(EnvSettings, values, "env"), spec, factory, adapter), family


def make_plan(*layers: Mapping[str, Any], features: Callable | None = None, callbacks: tuple = ()) -> Plan:
    """Later `layers` win over earlier ones, and all of them over the defaults."""
    user = merge(*layers)
    for key in user.keys() - RunSettings.model_fields.keys():
        raise unknown("setting", key, _setting_names())
    preset, example = user.get("preset"), "id" not in user.get("env", {})
    source, family = make_source(overlay({"id": defaults.DEFAULT_ENV}, user.get("env", {})), preset)
    layout, actions = Layout.of(source.observation_space), Actions.of(source.action_space)
    name = user.get("learner", {}).get("name", defaults.DEFAULT_LEARNER)
    learner_class = registry.find("learner", name)
    if preset == "paper" and "n_epochs" not in learner_class.Settings.model_fields:
        raise InputError(f"the preset paper is for kinds of PPO, which the learner {learner_class.name!r} is not")
    base = defaults.for_observations(layout) | ({"target_return": defaults.DEFAULT_TARGET} if example else {})
    base = overlay(base | {"learner": {"name": name}}, learner_class.defaults(layout, actions))
    base = overlay(overlay(base, defaults.PRESETS.get(str(preset), {})), family)
    if "name" in user.get("backend", {}):  # a named backend stands alone, not inside the default recipe
        base |= {"backend": {}, "episodic": {"name": registry.NONE}}
    choices = {
        section: registry.choose(
            "learner" if section == "learner" else "backend",
            {"name": base[section].get("name")} | user.get(section, {}),
            section,
            base[section],
            learner_class if section == "learner" else None,
        )
        for section in ("backend", "episodic", "learner")
    }
    sections = {name: choice.section() if choice else {"name": registry.NONE} for name, choice in choices.items()}
    values = overlay(base, user) | sections | {"env": source.settings}
    settings = _with_derived_reward(validate(RunSettings, values), source, user)
    own_weight(settings.agents, settings.reward.own_weight, settings.reward.peer_weight)
    _check_device(settings.device, settings.launcher.name == "local")
    learner = choices["learner"]
    assert learner
    named = tuple(import_object(name, "callback", BaseCallback) for name in settings.callbacks)
    blueprint = Blueprint(learner, layout, actions, source.adapter, settings.env.repeat, landmark(source.raw_space))
    plan = Plan(settings, source, blueprint, choices["backend"], choices["episodic"], features, named + callbacks)
    plan.engine()  # refuses unknown keys and spaces that novelty cannot read
    if learner.cls.needs_masks or learner.cls.needs_overview:
        _check_needs(source, learner)
    return plan


def _setting_names() -> Iterator[str]:
    for name, field in RunSettings.model_fields.items():
        yield name
        yield from (f"{name}.{key}" for key in getattr(field.annotation, "model_fields", ()))


def _with_derived_reward(settings: RunSettings, source: EnvSource, user: Config) -> RunSettings:
    threshold = source.spec.reward_threshold if source.spec else None
    derived: Config = {
        "keys": source.adapter.novelty_keys(source.observation_space),
        "best_return": threshold if settings.target_return is None else settings.target_return,
    }
    if settings.preset == "paper" and settings.agents > 1 and settings.reward.peer_weight is None:
        derived["own_weight"] = defaults.PAPER_OWN_WEIGHT
    unset = {key: value for key, value in derived.items() if key not in user.get("reward", {})}
    return settings.model_copy(update={"reward": settings.reward.model_copy(update=unset)})


def _check_device(name: str, here: bool) -> None:
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise InputError(f"unknown device {name!r}; use cpu, cuda, cuda:1 or the like") from error
    accelerator = torch.accelerator.current_accelerator() if device.type != "cpu" else None
    present = accelerator and accelerator.type == device.type and (device.index or 0) < torch.accelerator.device_count()
    if here and device.type != "cpu" and not present:
        raise InputError(f"the device {name!r} is not available to this build of torch; use cpu")


def _check_needs(source: EnvSource, learner: Choice) -> None:
    with source.make() as env:
        if learner.cls.needs_masks and not env.has_wrapper_attr("action_masks"):
            raise InputError(f"{learner.name} needs an env with an action_masks() method. Use the learner ppo")
        if learner.cls.needs_overview and not source.adapter.has_overview(env):
            raise InputError(
                f"{learner.name} needs a fully observed grid. For MiniGrid, add the wrapper "
                "minigrid.wrappers:FullyObsWrapper; an env of your own says so with `fully_observed = True`"
            )
