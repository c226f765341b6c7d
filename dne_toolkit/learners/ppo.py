"""SB3's PPO with less overhead: the same loss, the same gradients and the same callbacks."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_wrapper
from torch import Tensor

from ..nets.adam import FusedAdam
from ..reward.normalise import Moments
from ..wrappers.sb3 import VecDivideAndExplore
from .acting import actor_of
from .imitation import Imitation
from .returns import advantages, running_returns

_REWARD_CLIP = 10.0  # in deviations of the return


class Minibatch(NamedTuple):
    rows: Tensor
    actions: Tensor
    old_values: Tensor
    old_log_prob: Tensor
    advantages: Tensor
    returns: Tensor


class FastPPO(PPO):
    """For Box observations. With `scale_rewards`, rewards are divided by the deviation of the return.

    A variant overrides `shape_rewards`, `finish_rollout`, `loss` or `train`.
    """

    imitation: Imitation | None = None

    def __init__(self, *args: Any, scale_rewards: bool = False, imitation_weight: float = 0.0, **kwargs: Any) -> None:
        self.scale_rewards, self.imitation_weight = scale_rewards, imitation_weight
        self.return_moments = Moments()
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        super()._setup_model()
        self._running_returns = np.zeros(self.n_envs)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "imitation"]

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: RolloutBuffer, n_rollout_steps: int
    ) -> bool:
        buffer, policy = rollout_buffer, self.policy
        space: Any = self.action_space
        ended = np.zeros((n_rollout_steps, env.num_envs), bool)
        cut_short: dict[tuple[int, int], np.ndarray] = {}  # the last observations of episodes that timed out
        policy.set_training_mode(False)
        buffer.reset()
        if self.use_sde:
            policy.reset_noise(env.num_envs)
        callback.on_rollout_start()
        act, boxed = actor_of(policy), isinstance(space, gym.spaces.Box)
        for n_steps in range(n_rollout_steps):
            if self.use_sde and self.sde_sample_freq > 0 and n_steps % self.sde_sample_freq == 0:
                policy.reset_noise(env.num_envs)
            buffer.observations[n_steps], buffer.episode_starts[n_steps] = (self._last_obs, self._last_episode_starts)
            actions, estimates, log_odds = act(buffer.observations[n_steps])
            values, log_probs = torch.from_numpy(estimates), torch.from_numpy(log_odds)  # as callbacks expect them
            clipped_actions = actions
            if boxed:
                squashed = policy.squash_output
                clipped_actions = policy.unscale_action(actions) if squashed else actions.clip(space.low, space.high)
            new_obs, rewards, dones, infos = env.step(clipped_actions)
            self.num_timesteps += env.num_envs
            callback.update_locals(locals())
            if not callback.on_step():
                return False
            for index in dones.nonzero()[0].tolist():
                self._update_info_buffer([infos[index]], np.ones(1, bool))
                if infos[index].get("TimeLimit.truncated"):
                    cut_short[n_steps, index] = infos[index]["terminal_observation"]
            buffer.actions[n_steps] = actions.reshape(env.num_envs, -1)
            buffer.values[n_steps], buffer.log_probs[n_steps] = (estimates[:, 0], log_odds)
            buffer.rewards[n_steps], ended[n_steps] = rewards, dones
            self._last_obs, self._last_episode_starts = new_obs, dones  # type: ignore[assignment]
        buffer.pos, buffer.full = n_rollout_steps, True
        self.finish_rollout(ended, cut_short)
        callback.update_locals(locals())
        callback.on_rollout_end()
        return True

    def shape_rewards(self, dones: np.ndarray) -> None:
        """Turn the buffer's rewards, which are the env's own, into those to learn from. `dones` is (steps, envs)."""
        buffer = self.rollout_buffer
        if self.imitation is not None:
            self.imitation.watch(buffer.observations, buffer.actions, buffer.rewards, dones)
        wrapper: Any = self.env and unwrap_vec_wrapper(self.env, VecDivideAndExplore)
        if wrapper and wrapper.deferred and (bonus := wrapper.engine.settle()) is not None:
            buffer.rewards += bonus
        if self.scale_rewards:
            returns = running_returns(buffer.rewards, dones, self._running_returns, self.gamma)
            self.return_moments.update(returns.ravel(), horizon=math.inf)
            buffer.rewards = (buffer.rewards * self.reward_scale).clip(-_REWARD_CLIP, _REWARD_CLIP)

    def finish_rollout(self, dones: np.ndarray, cut_short: dict[tuple[int, int], np.ndarray]) -> None:
        """Fill in the buffer's advantages and returns."""
        buffer = self.rollout_buffer
        self.shape_rewards(dones)
        with torch.no_grad():
            rows = np.vstack([self._last_obs, *cut_short.values()])  # type: ignore[list-item]
            values = self.policy.predict_values(self.tensor(rows)).cpu().numpy()[:, 0]
        for place, value in zip(cut_short, values[self.n_envs :], strict=True):
            buffer.rewards[place] += self.gamma * value
        buffer.advantages = advantages(buffer.rewards, buffer.values, dones, values, self.gamma, self.gae_lambda)
        buffer.returns = buffer.advantages + buffer.values

    @property
    def reward_scale(self) -> float:
        return 1 / (self.return_moments.deviation + 1e-8) if self.scale_rewards else 1.0

    def train(self) -> None:
        self.policy.set_training_mode(True)
        optimiser: Any = self.policy.optimizer
        self._update_learning_rate(optimiser)
        logged: list[Tensor] = []
        for batch in self.minibatches():
            loss, terms = self.loss(batch)
            logged.append(torch.stack(list(terms.values())).detach())
            if self.target_kl is not None and terms["approx_kl"] > 1.5 * self.target_kl:
                break
            self.descend(optimiser, loss)
        self._n_updates += self.n_epochs
        for name, mean in zip(terms, torch.stack(logged).mean(0).tolist(), strict=True):
            self.logger.record(f"train/{name}", mean)
        buffer = self.rollout_buffer
        self.logger.record(
            "train/explained_variance", explained_variance(buffer.values.ravel(), buffer.returns.ravel())
        )

    def descend(self, optimiser: Any, loss: Tensor) -> None:
        """One step down `loss`, with the gradient clipped."""
        optimiser.zero_grad()
        loss.backward()
        if isinstance(optimiser, FusedAdam):
            optimiser.step(self.max_grad_norm)
        else:
            torch.nn.utils.clip_grad_norm_(optimiser.param_groups[0]["params"], self.max_grad_norm)
            optimiser.step()

    def judge(self, rows: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """The policy's values, log-probabilities and entropies, for actions as the buffer stores them."""
        return self.policy.evaluate_actions(rows, self.as_sampled(actions))

    def as_sampled(self, actions: Tensor) -> Tensor:
        """Stored actions in the form that the policy's distribution takes."""
        return actions.long().flatten() if isinstance(self.action_space, gym.spaces.Discrete) else actions.float()

    def loss(self, batch: Minibatch) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss to minimise, and its terms under SB3's names."""
        count, rows, actions = len(batch.rows), batch.rows, batch.actions
        shown = None
        if self.imitation:  # rehearsed in the same pass through the network
            shown = [self.tensor(array) for array in self.imitation.sample(max(count // 4, 1))]
            rows, actions = torch.cat([rows, shown[0]]), torch.cat([actions, shown[1]])
        all_values, all_log_prob, entropy = self.judge(rows, actions)
        values, log_prob = all_values[:count, 0], all_log_prob[:count]
        gains, progress = batch.advantages, self._current_progress_remaining
        if self.normalize_advantage and count > 1:
            gains = (gains - gains.mean()) / (gains.std() + 1e-8)
        clip = self.clip_range(progress)  # type: ignore[operator]
        log_ratio = log_prob - batch.old_log_prob
        ratio = log_ratio.exp()
        if self.clip_range_vf is not None:
            limit = self.clip_range_vf(progress)  # type: ignore[operator]
            values = batch.old_values + (values - batch.old_values).clamp(-limit, limit)
        terms = {
            "policy_gradient_loss": -torch.min(gains * ratio, gains * ratio.clamp(1 - clip, 1 + clip)).mean(),
            "value_loss": torch.nn.functional.mse_loss(values, batch.returns),
            "entropy_loss": log_prob.mean() if entropy is None else -entropy[:count].mean(),
            "approx_kl": (ratio.detach() - 1 - log_ratio.detach()).mean(),
        }
        loss = terms["policy_gradient_loss"] + self.ent_coef * terms["entropy_loss"]
        loss = loss + self.vf_coef * terms["value_loss"]
        if shown:
            # Only steps that did better than the critic expects are worth copying.
            better = shown[2] * self.reward_scale > all_values[count:, 0]
            terms["imitation_loss"] = -(all_log_prob[count:] * better).mean()
            loss = loss + self.imitation_weight * terms["imitation_loss"]
        return loss, terms

    def minibatches(self) -> Iterator[Minibatch]:
        buffer = self.rollout_buffer
        count = buffer.values.size
        scalars = np.stack([buffer.values, buffer.log_probs, buffer.advantages, buffer.returns]).reshape(4, count)
        rows, actions, columns = map(
            self.tensor,
            (buffer.observations.reshape(count, *buffer.obs_shape), buffer.actions.reshape(count, -1), scalars),
        )
        for _ in range(self.n_epochs):
            for chosen in self.tensor(np.random.permutation(count)).split(self.batch_size):
                yield Minibatch(rows.index_select(0, chosen), actions[chosen], *columns.index_select(1, chosen))

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)
