"""Replay buffers that store the env's reward and add today's bonus when they sample."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer

from ..errors import InputError
from ..reward.engine import RewardEngine
from .base import Exploring


def rescoring(wrapper: Exploring) -> dict[str, Any]:
    """Keyword arguments for DQN, SAC or TD3, and for their `load`: `SAC("MlpPolicy", env, **rescoring(env))`."""
    engine = wrapper.engine
    if engine.remembers_episodes:
        raise InputError("an episodic backend cannot rescore stored steps; use SB3's own replay buffer with it")
    keyed = isinstance(engine.observation_space, gym.spaces.Dict)
    return {
        "replay_buffer_class": RescoringDictBuffer if keyed else RescoringBuffer,
        "replay_buffer_kwargs": {"engine": engine},
    }


def _as_wrapped(stored: Any, space: Any) -> Any:
    """Stored observations as the wrapper saw them: SB3 moves an image's channels first."""
    if isinstance(stored, dict):
        return {key: _as_wrapped(part, space[key]) for key, part in stored.items()}
    array = stored.cpu().numpy()
    return np.moveaxis(array, 1, -1) if array.ndim == 4 and array.shape[1:] != space.shape else array


class RescoringBuffer(ReplayBuffer):
    def __init__(self, *args: Any, engine: RewardEngine, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.engine = engine
        self._engine_steps = -1

    def add(self, obs: Any, next_obs: Any, action: Any, reward: Any, done: Any, infos: list[dict]) -> None:
        if self.engine.steps == self._engine_steps and self.engine.novelty and not self.engine.frozen:
            raise InputError(
                "this replay buffer rescores with a copy of the wrapper, not with the one in use. "
                "Give rescoring(env) to load() as well, and wrap a vector env as a whole"
            )
        self._engine_steps = self.engine.steps
        earned = np.array([info["extrinsic_reward"] for info in infos])
        super().add(obs, next_obs, action, self.engine.settings.extrinsic_weight * earned, done, infos)

    def sample(self, batch_size: int, env: Any = None) -> Any:
        samples = super().sample(batch_size)  # unnormalised, as the wrapper saw them
        engine, space = self.engine, self.engine.observation_space
        # SB3 stores Box actions scaled to [-1, 1], which is the engine's form too.
        actions = samples.actions.cpu().numpy().astype(np.float32)
        obs, next_obs = (_as_wrapped(samples.observations, space), _as_wrapped(samples.next_observations, space))
        rewards = samples.rewards.cpu().numpy() + engine.rescore(obs, actions, next_obs)[:, None]
        samples = samples._replace(rewards=self.to_torch(self._normalize_reward(rewards, env).astype(np.float32)))
        if env is None:
            return samples
        return samples._replace(
            observations=self._normalised(samples.observations, env),
            next_observations=self._normalised(samples.next_observations, env),
        )

    def _normalised(self, stored: Any, env: Any) -> Any:
        if isinstance(stored, torch.Tensor):
            return self.to_torch(env.normalize_obs(stored.cpu().numpy()))
        arrays = env.normalize_obs({key: part.cpu().numpy() for key, part in stored.items()})
        return {key: self.to_torch(array) for key, array in arrays.items()}


class RescoringDictBuffer(RescoringBuffer, DictReplayBuffer):
    pass
