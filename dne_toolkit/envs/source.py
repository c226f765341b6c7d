"""How to make the env of a run, in any process."""

from collections.abc import Callable
from contextlib import closing
from importlib import import_module
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, get_env_id

from .. import registry
from ..adapter import EnvAdapter, Pool
from ..errors import DneError, InputError, unknown
from ..imports import import_object
from ..settings import EnvSettings
from .stock import StockPool


def find_env(env_id: str) -> EnvSpec:
    """The spec of `Id` or `module:Id`. An id without a version means the latest."""
    module, _, name = env_id.rpartition(":")
    if module:
        import_object(module, "env module")
    for adapter in registry.adapters():
        if name not in gym.registry:
            adapter.register(name)
    if name in gym.registry:
        return gym.registry[name]
    versions = [spec for spec in gym.registry.values() if get_env_id(spec.namespace, spec.name, None) == name]
    if not versions:
        import_module("minigrid")  # so that a mistyped MiniGrid id gets its suggestion too
        raise unknown("env", name, gym.registry)
    return max(versions, key=lambda spec: spec.version or 0)


def adapter_of(spec: EnvSpec | None, factory: Callable[[], gym.Env] | None) -> EnvAdapter:
    if factory is not None:
        env = _made(factory)
        env.close()
        return registry.adapter_for(type(env.unwrapped))
    assert spec
    for adapter in registry.adapters():
        adapter.check(spec)
    return registry.adapter_for(_explained(lambda: registry.env_class(spec)))


class EnvSource:
    """Holds the spec itself and not its id, so that an id registered in a script works in other processes."""

    def __init__(
        self, settings: EnvSettings, spec: EnvSpec | None, factory: Callable[[], gym.Env] | None, adapter: EnvAdapter
    ) -> None:
        self.settings, self.spec, self.adapter, self._factory = settings, spec, adapter, factory
        if factory is not None and settings.kwargs:
            raise InputError("env.kwargs go to gym.make, but the env comes from a factory; give them there")
        env = _explained(self._make_unseeded)
        self._engine = adapter.fast_engine(env, settings) if settings.fast and not factory else None
        self.observation_space = adapter.observed_space(env.observation_space)
        self.raw_space = env.observation_space
        self.action_space = env.action_space
        env.close()

    def make(self, render_mode: str | None = None) -> gym.Env:
        """One stock env. Its observations have not been through `adapter.observe`."""
        env = self._make_unseeded(render_mode)
        return env if self.settings.fixed_seed is None else _FixedSeed(env, self.settings.fixed_seed)

    def _make_unseeded(self, render_mode: str | None = None) -> gym.Env:
        if self._factory is not None:
            env, repeat = _made(self._factory), self.settings.repeat
        else:
            assert self.spec
            arguments, repeat = self.adapter.make_arguments(self.settings)
            rendered: dict[str, Any] = {"render_mode": render_mode} if render_mode else {}
            env = gym.make(self.spec, **({"disable_env_checker": True} | arguments | rendered))
        env = self.adapter.wrap(env)
        for wrapper in self.settings.wrappers:
            name = wrapper.name if ":" in wrapper.name else f"gymnasium.wrappers:{wrapper.name}"
            env = import_object(name, "wrapper", gym.Wrapper)(env, **wrapper.kwargs)
        return _Repeat(env, repeat) if repeat > 1 else env

    def stock_pool(self, envs: int, seed: int, render_mode: str | None = None) -> StockPool:
        return StockPool(lambda: _explained(lambda: self.make(render_mode)), self.adapter, envs, seed)

    def map(self) -> dict[str, Any] | None:
        if type(self.adapter).map is EnvAdapter.map:  # making an env can be slow
            return None
        with closing(self.make()) as env:
            return self.adapter.map(env)

    @property
    def has_fast_engine(self) -> bool:
        return self._engine is not None

    def pool(self, envs: int, seed: int) -> Pool:
        """The fastest engine for this env."""
        return self._engine(self.make, envs, seed) if self._engine else self.stock_pool(envs, seed)


def _made(factory: Callable[[], gym.Env]) -> gym.Env:
    env = factory()
    if not isinstance(env, gym.Env):
        raise InputError(f"the env factory must return one gymnasium.Env, but returned {env!r}")
    return env


def _explained(build: Callable[[], Any]) -> Any:
    try:
        return build()
    except DneError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split(" was raised from the environment creator")[0].split())
        raise InputError(f"the env could not be made: {type(error).__name__}: {cause}") from error


class _Repeat(gym.Wrapper):
    def __init__(self, env: gym.Env, times: int) -> None:
        super().__init__(env)
        self._times = times

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(self._times):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info


class _FixedSeed(gym.Wrapper):
    def __init__(self, env: gym.Env, seed: int) -> None:
        super().__init__(env)
        self._seed = seed

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        return self.env.reset(seed=self._seed, options=options)
