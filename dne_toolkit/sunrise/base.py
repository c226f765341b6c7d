"""What SunriseSAC and SunriseRainbow share: SB3's off-policy loop, around the ensemble's replay."""

import copy
from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import load_from_pkl
from stable_baselines3.common.vec_env import VecFrameStack, unwrap_vec_wrapper
from torch import Tensor, nn

from ..backend import Arrays, Transitions
from ..encoding.layout import Layout
from ..errors import InputError, NotFiniteError
from ..reward.engine import RewardEngine
from ..settings import validate
from ..wrappers.sb3 import VecDivideAndExplore
from .ensemble import bootstrap_masks
from .layers import Linear, fastest_dtype
from .replay import Draw, Replay

_SB3_OPTIONS = (
    "learning_rate", "train_freq", "policy_kwargs", "stats_window_size", "tensorboard_log",
    "verbose", "seed", "device",
)  # fmt: skip
_FRAMES, _REPLAY_BYTES, _MAX_REPLAY_BYTES = 1_000_000, 2 << 30, 256 << 30


class EnsemblePolicy(BasePolicy):
    """Given a `layout`, observations are already rows of `frames` frames. Otherwise they are SB3's usual ones."""

    critic: nn.Module
    """The part that has a target copy."""

    def __init__(
        self, observation_space: gym.Space, action_space: gym.Space, settings: Any, layout: Layout | None = None,
        frames: int = 1,
    ) -> None:  # fmt: skip
        super().__init__(observation_space, action_space, squash_output=isinstance(action_space, gym.spaces.Box))
        self.settings, self.frames, self._given_rows = settings, frames, layout is not None
        self.layout = layout or Layout.of(observation_space)
        self.followed = 0
        """The member that acts when UCB is off."""
        self.build()

    @abstractmethod
    def build(self) -> None: ...

    @abstractmethod
    def act(self, rows: Tensor, deterministic: bool) -> Tensor:
        """The ensemble's joint action if `deterministic`, and otherwise the one that it explores with."""

    def rows(self, observations: Any, count: int) -> np.ndarray:
        return (
            np.asarray(observations).reshape(count, -1) if self._given_rows else self.layout.rows(observations, count)
        )

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        keyed = isinstance(observation, dict)
        arrays = {key: part.cpu().numpy() for key, part in observation.items()} if keyed else observation.cpu().numpy()
        rows = self.rows(arrays, len(next(iter(arrays.values())) if keyed else arrays))
        return self.act(torch.from_numpy(rows).to(self.device), deterministic)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {"settings": self.settings, "layout": self.layout if self._given_rows else None, "frames": self.frames}
        return {"observation_space": self.observation_space, "action_space": self.action_space, **own}


class Batch(NamedTuple):
    rows: Tensor
    actions: Tensor
    returns: Tensor
    """(batch,) The discounted sum of up to n rewards."""
    next_rows: Tensor
    discounts: Tensor
    """(batch,) The weight of the value of `next_rows`: 0 after a termination, but not after a time limit."""
    masks: Tensor
    """(members, batch)"""


class Sunrise(OffPolicyAlgorithm):
    """Takes its `Settings` and SB3's usual options as keywords.

    Inside a Divide-and-Explore wrapper, it stores the env's reward and adds the bonus when it samples.
    `stacked_frames` says how many frames an image observation holds, if that is not the work of SB3's
    or Gymnasium's own wrapper.
    """

    Settings: ClassVar[Any]
    action_kind: ClassVar[type[gym.Space]]
    misfit: ClassVar[str]
    policy: EnsemblePolicy
    replay_buffer: Any

    def __init__(
        self, policy: Any, env: Any, *, stacked_frames: int | None = None, _init_setup_model: bool = True,
        **options: Any,
    ) -> None:  # fmt: skip
        sb3 = {name: options.pop(name) for name in _SB3_OPTIONS if name in options}
        if "learning_rate" in sb3 and not callable(sb3["learning_rate"]):
            options["learning_rate"] = sb3.pop("learning_rate")
        s = self.settings = validate(self.Settings, options)
        same = s.model_dump(include={"learning_rate", "learning_starts", "batch_size", "gamma", "gradient_steps"})
        super().__init__(policy, env, **(same | sb3), support_multi_env=True, sde_support=False)
        self.stacked_frames = stacked_frames
        self.largest_return = 0.0
        if _init_setup_model:
            self._setup_model()

    @abstractmethod
    def update(self, batch: Batch, draw: Draw) -> dict[str, Tensor]:
        """One gradient step of every member. What it returns is logged."""

    def shaped(self, rewards: np.ndarray) -> np.ndarray:
        """The env's rewards as the critics learn them."""
        return rewards

    def train(self, gradient_steps: int, batch_size: int) -> None:
        self.policy.set_training_mode(True)
        for _ in range(gradient_steps):
            draw = self.replay_buffer.draw(batch_size, self.settings.n_steps)
            terms = self.update(self._batch(draw), draw)
            self._n_updates += 1
        numbers = torch.stack(list(terms.values())).detach()
        if not numbers.isfinite().all():
            raise NotFiniteError("the ensemble's loss became NaN or infinite; lower the learning rate")
        for name, number in zip(terms, numbers.tolist(), strict=True):
            self.logger.record(f"train/{name}", number)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")

    def load_replay_buffer(self, path: Any, truncate_last_traj: bool = True) -> None:
        self.replay_buffer = load_from_pkl(path)

    def _setup_model(self) -> None:
        if not isinstance(self.action_space, self.action_kind):
            raise InputError(f"the env's actions are a {type(self.action_space).__name__}, but {self.misfit}")
        self._setup_lr_schedule()
        self._convert_train_freq()
        self.set_random_seed(self.seed)
        build: Any = self.policy_class
        self.policy = build(self.observation_space, self.action_space, self.settings, **self.policy_kwargs)
        self.policy.to(self.device)
        for layer in self.policy.modules():
            if isinstance(layer, Linear) and not self.settings.float32:
                layer.dtype = fastest_dtype(self.device)
        self.target = copy.deepcopy(self.policy.critic).requires_grad_(False)
        self._running_returns = np.zeros(self.n_envs)
        self._engine = self._find_engine()
        frames, size = self._frames(), self.policy.frames * self.policy.layout.size * self.policy.layout.dtype.itemsize
        capacity = self.settings.buffer_size or min(_FRAMES, _REPLAY_BYTES * frames // size)
        if capacity * size // frames > _MAX_REPLAY_BYTES:
            raise InputError(f"a buffer_size of {capacity:,} frames of {size // frames:,} bytes exceeds 256 GB")
        self.replay_buffer = Replay(capacity, self.n_envs, frames)

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        last, self._engine = self._last_obs, self._find_engine()
        outcome = super()._setup_learn(*args, **kwargs)
        if self._last_obs is not last:
            self.replay_buffer.restart()
        return outcome

    def _find_engine(self) -> RewardEngine | None:
        """That of a wrapper around all the envs, if it pays a bonus."""
        wrapper: Any = self.env and unwrap_vec_wrapper(self.env, VecDivideAndExplore)
        engine = wrapper.engine if wrapper else None
        if self.env and not wrapper and self.n_envs == 1 and self.env.has_attr("engine"):
            engine = self.env.get_attr("engine")[0] if hasattr(self.env.unwrapped, "envs") else None
        return engine if isinstance(engine, RewardEngine) and engine.novelty and not engine.frozen else None

    def _frames(self) -> int:
        layout = self.policy.layout
        if self.stacked_frames is None and self.env and len(layout.leaves) == 1 and layout.dtype == np.uint8:
            stack: Any = unwrap_vec_wrapper(self.env, VecFrameStack)
            if stack and layout.images:
                self.stacked_frames = stack.stacked_obs.n_stack
            elif layout.images and self.policy.frames == 1 and self.env.has_attr("stack_size"):
                self.stacked_frames = self.env.get_attr("stack_size")[0]
        return self.stacked_frames or self.policy.frames

    def _store_transition(
        self, replay_buffer: Any, buffer_action: np.ndarray, new_obs: Any, reward: np.ndarray, dones: np.ndarray,
        infos: list[dict[str, Any]],
    ) -> None:  # fmt: skip
        policy, envs, s = self.policy, self.n_envs, self.settings
        next_rows, terminated = policy.rows(new_obs, envs).copy(), dones.copy()
        for env in np.flatnonzero(dones):
            next_rows[env] = policy.rows(infos[env]["terminal_observation"], 1)[0]
            terminated[env] = not infos[env].get("TimeLimit.truncated")
            policy.followed = np.random.randint(s.members)
        step = {"action": buffer_action.reshape(envs, -1), "terminated": terminated}
        step["mask"] = bootstrap_masks(envs, s.members, s.beta)
        before: Arrays = {}
        if self._engine:
            seen, step["episodic"] = self._engine.latest()
            before["view"], step["view"], step["view_action"] = seen.obs, seen.next_obs, seen.actions
            reward = self._engine.extrinsic_weight * np.array([info["extrinsic_reward"] for info in infos])
        step["reward"] = reward.astype(np.float32)
        self._running_returns = s.gamma * self._running_returns + reward
        self.largest_return = max(self.largest_return, float(np.abs(self._running_returns).max()))
        self._running_returns[dones] = 0
        replay_buffer.add(policy.rows(self._last_obs, envs), next_rows, dones, step, before)
        self._last_obs = new_obs

    def _batch(self, draw: Draw) -> Batch:
        replay, columns = self.replay_buffer, self.replay_buffer.columns
        first, last, gamma = draw.slots[:, 0], draw.slots[:, -1], np.float32(self.settings.gamma)
        rewards = columns["reward"][draw.slots]
        if self._engine:
            slots, view = draw.slots[draw.counted], columns["view"]
            steps = Transitions.unordered(view[replay.moved(slots, -1)], columns["view_action"][slots], view[slots])
            rewards[draw.counted] += self._engine.rescore_rows(steps, columns["episodic"][slots])
        returns = (self.shaped(rewards) * draw.counted) @ gamma ** np.arange(draw.counted.shape[1], dtype=np.float32)
        discounts = gamma ** draw.counted.sum(1, np.float32) * ~columns["terminated"][last]
        arrays = (
            replay.rows(replay.moved(first, -1)), columns["action"][first], returns, replay.rows(last), discounts,
            columns["mask"][first].T.astype(np.float32),
        )  # fmt: skip
        return Batch(*(torch.from_numpy(array).to(self.device) for array in arrays))

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_engine", "_running_returns"]
