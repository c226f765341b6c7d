"""SB3's own SAC and DQN as learners, for the baselines of the SUNRISE studies."""

from pydantic import Field, JsonValue
from stable_baselines3 import DQN, SAC
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch.nn.functional import one_hot

from dne_toolkit import Learner


class OneHot(BaseFeaturesExtractor):
    """What SB3 does with a Discrete observation, which arrives here as a row of one number."""

    def forward(self, rows):
        return one_hot(rows[:, 0].long(), self.features_dim).float()


class Sac(Learner):
    name = "sac"

    class Settings(Learner.Settings):
        sb3: dict[str, JsonValue] = Field(default_factory=dict)

    @classmethod
    def defaults(cls, layout, actions):
        nothing = {"backend": {"name": "none"}, "episodic": {"name": "none"}}
        return nothing | {"agents": 1, "learner": {"envs": 1}, "eval": {"deterministic": True, "episodes": 10}}

    def build(self, env, senses, seed, device):
        return SAC("MlpPolicy", env, seed=seed, device=device, **self.settings.sb3)


class Dqn(Sac):
    name = "dqn"

    def build(self, env, senses, seed, device):
        size = {"features_dim": int(senses.layout.classes[0])}
        network = {"features_extractor_class": OneHot, "features_extractor_kwargs": size}
        return DQN("MlpPolicy", env, policy_kwargs=network, seed=seed, device=device, **self.settings.sb3)
