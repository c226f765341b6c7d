"""AMIGo (Campero et al., 2021): a teacher sets ever harder goals on a fully observed grid."""

from typing import Any

import numpy as np
from pydantic import Field
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from dne_toolkit import FastPPO, Learner, PpoLearner, hookimpl
from dne_toolkit.encoding.actions import Actions
from dne_toolkit.encoding.layout import Layout, Leaf
from dne_toolkit.encoding.senses import Senses
from dne_toolkit.errors import InputError
from dne_toolkit.nets.adam import FusedAdam
from dne_toolkit.settings import Count

from .lessons import Lessons
from .teacher import Goals, Grid, TaughtPolicy, teacher_reward, with_goal

_QUALIFYING_BATCHES = 10


class AmigoPPO(FastPPO):
    policy: TaughtPolicy

    def __init__(self, *args: Any, settings: Any = None, **kwargs: Any) -> None:
        self.settings, self.threshold, self.qualified = settings, settings and settings.threshold, 0
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        super()._setup_model()
        self.teacher_optimizer = FusedAdam(self.policy.teacher.parameters(), self.settings.teacher_rate)
        if isinstance(self.env, Lessons):
            self.env.policy = self.policy

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return [*super()._get_torch_save_params()[0], "teacher_optimizer"], []

    def train(self) -> None:
        super().train()
        outcomes, size = self.env.outcomes, self.settings.teacher_batch  # type: ignore[union-attr]
        if sum(len(outcome[0]) for outcome in outcomes) >= size:
            parts = [np.concatenate(part) for part in zip(*outcomes, strict=True)]
            outcomes.clear()
            for batch in zip(*(np.array_split(part, len(part) // size) for part in parts), strict=True):
                self.teach(*batch)

    def teach(
        self, origins: np.ndarray, cells: np.ndarray, reached: np.ndarray, steps: np.ndarray, earned: np.ndarray
    ) -> None:
        rewards = teacher_reward(reached, steps, self.threshold)
        rows, goals, gains = map(self.tensor, (origins, cells, (rewards + earned).astype(np.float32)))
        self.descend(
            self.teacher_optimizer, self.policy.teacher.loss(rows, goals, gains, self.settings.teacher_entropy)
        )
        self.qualified += int(rewards.mean() > 0)
        if self.qualified >= _QUALIFYING_BATCHES:
            self.threshold, self.qualified = self.threshold + 1, 0
        self.logger.record("teacher/threshold", self.threshold)
        self.logger.record("teacher/reached", float(reached.mean()))
        self.logger.record("teacher/steps", float(steps[reached].sum() / max(reached.sum(), 1)))

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> Any:
        """Takes a batch of rows with no goal. The state holds the goals."""
        dtype = self.observation_space.dtype
        rows, goals = with_goal(observation, 0, dtype), state and Goals(*(part[0] for part in state))
        due = self.policy.reached(rows, goals) if goals else np.ones(len(rows), bool)
        goals = self.policy.renewed(rows, goals, due if episode_start is None else due | episode_start)
        actions, _ = super().predict(with_goal(observation, goals.cell, dtype), deterministic=deterministic)
        return actions, tuple(part[None] for part in goals)


class Amigo(PpoLearner):
    """AMIGo: PPO that is paid for goals that a teacher sets. It needs a fully observed grid."""

    name, algorithm = "amigo", AmigoPPO
    needs_overview = True

    class Settings(PpoLearner.Settings):
        frames: int = Field(1, ge=1, le=1)
        """A full view needs no earlier frames."""
        imitation: float = Field(0, ge=0, le=0)
        """Episodes cannot be imitated without their goals."""
        goal_weight: float = Field(0.1, ge=0)
        """The weight of the reward for a goal, beside the env's."""
        threshold: Count = 7
        """t* at the start. It grows by 1 after 10 batches in which the teacher's mean reward was positive."""
        teacher_batch: Count = 32
        """Goals in each of the teacher's updates."""
        teacher_rate: float = Field(1e-2, gt=0)
        """The teacher's step size."""
        teacher_entropy: float = Field(0.05, ge=0)
        """The weight of the entropy of the teacher's choice."""

    @classmethod
    def defaults(cls, layout: Layout, actions: Actions) -> dict[str, Any]:
        learner = super().defaults(layout, actions)["learner"]
        return {"learner": learner, "backend": {"name": "none"}, "episodic": {"name": "none"}}

    def build(self, env: VecEnv, senses: Senses, seed: int | None, device: str) -> BaseAlgorithm:
        leaves = senses.layout.leaves
        found = max((leaf for leaf in leaves if leaf.kind == "codes"), key=lambda leaf: leaf.size, default=None)
        if found is None or len(found.shape) not in (2, 3):
            raise InputError("amigo needs a fully observed grid of small whole numbers, shaped (x, y) or (x, y, kinds)")
        cells = found.shape[0] * found.shape[1]
        grid = Grid(1 + sum(leaf.size for leaf in leaves[: leaves.index(found)]), cells, found.size // cells)
        goal = Leaf(("goal",), "codes", (), "uint8" if cells <= 256 else "float32", (), (cells,))
        student = Senses(Layout([goal, *leaves]), senses.actions, 1, False)
        arguments = self.arguments(Lessons(env, student.space, self.settings.goal_weight), student, seed, device)
        arguments["policy_kwargs"]["grid"] = grid
        return AmigoPPO(TaughtPolicy, settings=self.settings, scale_rewards=self.settings.scale_rewards, **arguments)


@hookimpl
def dne_learners() -> list[type[Learner]]:
    return [Amigo]
