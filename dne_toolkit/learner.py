"""What a learner plugin is."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from . import settings as core
from .encoding.actions import Actions
from .encoding.layout import Layout
from .encoding.senses import Senses

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.vec_env import VecEnv


class Learner(ABC):
    """Builds the SB3 algorithm that an agent trains."""

    name: ClassVar[str]

    settles_bonus: ClassVar[bool] = False
    """Whether the algorithm collects the bonus once per rollout instead of at every step."""

    needs_masks: ClassVar[bool] = False
    """Whether `predict` takes the result of the env's `action_masks()`."""

    needs_overview: ClassVar[bool] = False
    """Whether the observation must show the whole world, as `EnvAdapter.has_overview` tells."""

    class Settings(core.Settings):
        """Subclass this to declare settings; `--set learner.NAME=VALUE` reaches them."""

        envs: core.Count = Field(16, le=65_536)
        """Envs that each agent steps together."""
        frames: int = Field(1, ge=1, le=64)
        """How many of the latest observations the policy sees."""
        recall: bool = False
        """Also show it what it did when it last saw this observation. Needs whole-number observations."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @classmethod
    def defaults(cls, layout: Layout, actions: Actions) -> dict[str, Any]:
        """Run settings that suit this learner on such spaces, nested as in a config file. The user's own win."""
        return {}

    @abstractmethod
    def build(self, env: "VecEnv", senses: Senses, seed: int | None, device: str) -> "BaseAlgorithm":
        """`env` takes flat actions and gives rows: `senses.frames` of `senses.layout`, oldest first."""

    def callbacks(self) -> list["BaseCallback"]:
        """SB3 callbacks that the algorithm needs while it trains."""
        return []
