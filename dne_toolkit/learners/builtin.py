"""The built-in learners: ppo, recurrent-ppo and maskable-ppo."""

from typing import Any, ClassVar, Literal

import gymnasium as gym
from pydantic import Field, JsonValue
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv

from ..encoding.actions import Actions
from ..encoding.layout import Layout
from ..encoding.senses import Senses
from ..errors import InputError, require
from ..hookspecs import hookimpl
from ..learner import Learner
from ..nets.adam import FusedAdam
from ..settings import Count, Fraction
from .callbacks import Annealing, EntropyFloor, InputStatistics
from .imitation import Imitation
from .policy import PaperFeatures, RowFeatures, RowPolicy
from .ppo import FastPPO

_MAX_ROLLOUT_BYTES = 16 << 30


class _OnPolicy(Learner):
    """What the kinds of PPO share. Settings that SB3 has too keep SB3's names."""

    class Settings(Learner.Settings):
        n_steps: Count = 128
        """Steps of each env in a rollout."""
        batch_size: Count = Field(512, ge=2)
        """Steps in a minibatch."""
        n_epochs: Count = 4
        """Passes over each rollout."""
        learning_rate: float = Field(1e-3, gt=0)
        """Adam's step size."""
        anneal_updates: Count | None = None
        """Rollouts over which the learning rate falls to a tenth."""
        gamma: Fraction = 0.99
        """The discount."""
        gae_lambda: Fraction = 0.95
        """GAE's lambda."""
        clip_range: float = Field(0.2, gt=0)
        """PPO's clipping range."""
        ent_coef: float = Field(0.01, ge=0)
        """The weight of the policy's entropy."""
        vf_coef: float = Field(0.5, ge=0)
        """The weight of the value loss."""
        max_grad_norm: float = Field(0.5, gt=0)
        """The gradient's norm is clipped to this."""
        network: Literal["default", "paper"] = "default"
        """`paper` is three convolutions and 512 units."""
        width: int = Field(128, ge=2, le=8192)
        """Units in each layer of the default network."""
        depth: int = Field(2, ge=1, le=32)
        """Layers of the default network."""
        shared: bool = True
        """Whether the actor and the critic share the network."""
        sb3: dict[str, JsonValue] = Field(default_factory=dict)
        """Any other keyword arguments of the SB3 algorithm."""

    @classmethod
    def defaults(cls, layout: Layout, actions: Actions) -> dict[str, Any]:
        learner: dict[str, Any]
        if layout.images:  # envs and networks are slow, so few envs do
            learner = {"envs": 8, "n_steps": 128, "batch_size": 256, "n_epochs": 3}
        elif layout.exact == layout.size:
            learner = {
                "envs": 64, "n_steps": 32, "batch_size": 512, "n_epochs": 3, "learning_rate": 2e-3, "clip_range": 0.3,
                "ent_coef": 0.03, "vf_coef": 0.15, "gamma": 0.98, "gae_lambda": 0.9, "recall": True,
                "entropy_floor": 0.5,
            }  # fmt: skip
        else:
            learner = {"envs": 32, "n_steps": 64, "batch_size": 256, "n_epochs": 4, "width": 64, "shared": False}
        if actions.kind == "box":
            learner["ent_coef"] = 0
        return {"learner": learner}

    def arguments(self, env: VecEnv, senses: Senses, seed: int | None, device: str) -> dict[str, Any]:
        """The keyword arguments of SB3's constructor."""
        s, layout = self.settings, senses.layout
        rollout = s.n_steps * s.envs
        if rollout < 2 or rollout * s.frames * layout.size * layout.dtype.itemsize > _MAX_ROLLOUT_BYTES:
            raise InputError(
                f"a rollout of learner.envs * learner.n_steps = {rollout} steps must have 2 or more, and fit in 16 GB"
            )
        features: dict[str, Any] = {"layout": layout, "frames": s.frames}
        policy = {
            "features_extractor_class": PaperFeatures if s.network == "paper" else RowFeatures,
            "features_extractor_kwargs": features
            | ({} if s.network == "paper" else {"width": s.width, "depth": s.depth}),
            "share_features_extractor": s.shared,
            "ortho_init": s.network == "paper",
            "net_arch": [],
            "optimizer_class": FusedAdam,
        }
        same = ("n_steps", "n_epochs", "gamma", "gae_lambda", "clip_range", "ent_coef", "vf_coef", "max_grad_norm")
        return {
            **{name: getattr(s, name) for name in same},
            "learning_rate": s.learning_rate,
            "batch_size": min(s.batch_size, s.n_steps * env.num_envs),
            **s.sb3,
            "policy_kwargs": policy | s.sb3.get("policy_kwargs", {}),
            "env": env,
            "seed": seed,
            "device": device,
        }

    def callbacks(self) -> list[BaseCallback]:
        s = self.settings
        annealing = [Annealing(s.learning_rate, s.anneal_updates)] if s.anneal_updates else []
        return [InputStatistics(s.frames), *annealing]


class PpoLearner(_OnPolicy):
    """SB3's PPO on a fast path, with self-imitation."""

    name = "ppo"
    settles_bonus = True
    algorithm: ClassVar[type[FastPPO]] = FastPPO

    class Settings(_OnPolicy.Settings):
        scale_rewards: bool = True
        """Divide rewards by the running deviation of the return."""
        entropy_floor: Fraction = 0.0
        """Until returns rise, hold a discrete policy's entropy above this share of the largest."""
        imitation: float = Field(0.1, ge=0)
        """The weight of self-imitation of won episodes. 0 turns it off."""
        imitation_steps: Count = 4000
        """How many steps of the latest wins are kept."""

    def build(self, env: VecEnv, senses: Senses, seed: int | None, device: str) -> BaseAlgorithm:
        s = self.settings
        model = self.algorithm(
            RowPolicy,
            scale_rewards=s.scale_rewards,
            imitation_weight=s.imitation,
            **self.extras(senses),
            **self.arguments(env, senses, seed, device),
        )
        if s.imitation:
            model.imitation = Imitation(senses, env.num_envs, s.gamma, s.imitation_steps)
        return model

    def extras(self, senses: Senses) -> dict[str, Any]:
        """Further keyword arguments of a variant's `algorithm`."""
        return {}

    def callbacks(self) -> list[BaseCallback]:
        floor = self.settings.entropy_floor
        return super().callbacks() + ([EntropyFloor(floor, self.settings.ent_coef)] if floor else [])


class RecurrentPpo(_OnPolicy):
    """sb3-contrib's PPO with an LSTM."""

    name = "recurrent-ppo"

    def build(self, env: VecEnv, senses: Senses, seed: int | None, device: str) -> BaseAlgorithm:
        arguments = self.arguments(env, senses, seed, device)
        arguments["policy_kwargs"].setdefault("lstm_hidden_size", self.settings.width)
        return require("sb3_contrib", "contrib", self.name).RecurrentPPO("MlpLstmPolicy", **arguments)


class MaskablePpo(_OnPolicy):
    """sb3-contrib's PPO for envs with an `action_masks()` method."""

    name = "maskable-ppo"
    needs_masks = True

    def build(self, env: VecEnv, senses: Senses, seed: int | None, device: str) -> BaseAlgorithm:
        if isinstance(env.action_space, gym.spaces.Box):
            raise InputError("maskable-ppo needs discrete actions, but the env's are a Box. Use the learner ppo")
        arguments = self.arguments(env, senses, seed, device)
        return require("sb3_contrib", "contrib", self.name).MaskablePPO("MlpPolicy", **arguments)


@hookimpl
def dne_learners() -> list[type[Learner]]:
    return [PpoLearner, RecurrentPpo, MaskablePpo]
