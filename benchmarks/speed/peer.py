"""RLeXplore's bonus in SB3's PPO, through a callback as its documentation describes."""

import torch
from stable_baselines3.common.callbacks import BaseCallback

BONUSES = {"count": "PseudoCounts", "icm": "ICM", "rnd": "RND"}


class Bonus(BaseCallback):
    """Differs from the documented callback in one way, which helps the peer: the bonus goes through GAE."""

    def __init__(self, name, venv, **options):
        from rllte.xplore import reward

        super().__init__()
        # Its default for RND first plays 2,560 random steps in every env, which would only count against it.
        self.module = getattr(reward, BONUSES[name])(venv, **{"obs_norm_type": "none"} | options)

    def _on_step(self):
        step = self.locals
        arrays = (self.model._last_obs, step["actions"], step["rewards"], step["dones"], step["dones"], step["new_obs"])
        self.module.watch(*(torch.as_tensor(array).float() for array in arrays))
        return True

    def _on_rollout_end(self):
        buffer = self.model.rollout_buffer
        observations, starts = (torch.as_tensor(buffer.observations).float(), torch.as_tensor(buffer.episode_starts))
        samples = {
            "observations": observations,
            "actions": torch.as_tensor(buffer.actions),
            "rewards": torch.as_tensor(buffer.rewards),
            "terminateds": starts,
            "truncateds": starts,
            "next_observations": torch.cat([observations[1:], torch.as_tensor(self.locals["new_obs"]).float()[None]]),
        }
        buffer.rewards += self.module.compute(samples, sync=True).numpy()
        buffer.compute_returns_and_advantage(self.locals["values"], self.locals["dones"])
