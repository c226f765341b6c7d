"""Every setting of the core, typed and frozen. Plugins declare theirs on the same base."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, ValidationError, model_validator

from .errors import InputError, unknown

MAX_AGENTS = 256
_COUNT = re.compile(r"\s*(\d[\d_]*\.?\d*(?:e\+?\d{1,2})?)\s*([kmg]?)\s*", re.IGNORECASE)
_SUFFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}


def _read_count(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a whole number")
    match = _COUNT.fullmatch(value) if isinstance(value, str) else None
    return Decimal(match[1]) * _SUFFIXES[match[2].lower()] if match else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Count = Annotated[int, Field(gt=0), BeforeValidator(_read_count)]
"""A positive whole number, also written as 5M, 200k or 1e6."""
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """The base of all settings. The string below a field is its help text."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


class RewardSettings(Settings):
    alpha: float = Field(0.005, ge=0)
    """alpha_0, the weight of the bonus before decay."""
    relative: bool = True
    """Multiply alpha by the size of the env's rewards, so that one alpha suits any units."""
    extrinsic_weight: float = 1.0
    """The weight of the env's reward. 0 trains on the bonus alone."""
    own_weight: Fraction | None = None
    """w_s, the share of the agent's own score. Default: every agent has the same share."""
    peer_weight: Fraction | None = None
    """w_o, the share of each peer's score. w_s + (agents - 1) w_o must be 1."""
    mix: Literal["weighted", "least"] = "weighted"
    """`least` takes the lowest of the agents' scores instead: only what is new to all of them pays."""
    mask: bool = True
    """Pay the bonus only on an episode's first visit to a state."""
    combine: Literal["product", "sum"] = "sum"
    """How the score of the episodic backend joins that of the lifelong one."""
    episodic_weight: float = Field(1.0, ge=0)
    """In a sum, the weight of the episodic backend's score, whose mean is 1."""
    standardise: bool = True
    """Shift and scale the bonus to mean 0 and deviation 1. A positive bonus pays for never finishing."""
    decay: Literal["adaptive", "linear", "none"] = "adaptive"
    """Lower alpha as returns rise, with each episode, or never."""
    phi: float = Field(0.98, gt=0, lt=1)
    """The discount on earlier episodes' returns in adaptive decay."""
    decay_limit: float | None = Field(None, gt=0)
    """U. Adaptive decay derives it from the returns if unset; linear decay needs it, in episodes."""
    best_return: float | None = None
    """R*, the return at which adaptive decay ends. Default: the best return seen."""
    keys: Names | None = None
    """The parts of a Dict or Tuple observation that novelty sees, as dotted paths."""
    update_every: Count = 512
    """Steps between updates of the backend, the statistics and the decay."""
    sync_every: Count = 2048
    """L, the steps between exchanges of backends. After one of over 20 ms, the next waits 30 times as long."""

    @model_validator(mode="after")
    def _linear_decay_has_a_limit(self) -> "RewardSettings":
        if self.decay == "linear" and self.decay_limit is None:
            raise ValueError("linear decay needs reward.decay_limit, the episodes after which the bonus is 0")
        return self


class WrapperSettings(Settings):
    name: str
    """A Gymnasium wrapper class, as module:Class or as a name in gymnasium.wrappers."""
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


class EnvSettings(Settings):
    id: str | None = None
    """A Gymnasium id, or module:Id to import the module first."""
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments of gym.make."""
    wrappers: Annotated[tuple[WrapperSettings, ...], BeforeValidator(_listed)] = ()
    """Wrappers to apply, innermost first: names, or {name, kwargs}."""
    repeat: int = Field(1, ge=1, le=1000)
    """Env steps for which each action is held. They count as one step."""
    fixed_seed: int | None = Field(None, ge=0)
    """Reset every episode with this seed, which fixes the layout."""
    fast: bool = True
    """Train on a faster equivalent engine where there is one."""


class TeamSettings(Settings):
    independent: bool = False
    """The control: the same processes with nothing shared."""
    share_wins: bool = True
    """Agents imitate each other's won episodes."""
    merge: bool = True
    """Agents add each other's policy updates to their own. In a fixed world they begin at the first reward."""
    threads: int | None = Field(None, ge=1, le=1024)
    """Threads for each agent. Default: its share of the cores."""
    lockstep: bool = False
    """Agents wait for each other and for evaluations, so that a run repeats exactly."""
    checkpoint_seconds: float = Field(30.0, gt=0)
    """Seconds between an agent's checkpoints."""
    restarts: int = Field(5, ge=0, le=10_000)
    """How often each agent is restarted from its checkpoint after a fault."""
    patience: float = Field(30.0, ge=2)
    """Seconds with no sign of life after which an agent counts as frozen. With no env step: 20 times as many."""


class LauncherSettings(Settings):
    name: Literal["local", "ray"] = "local"
    """Agents are processes on this machine, or Ray actors."""
    address: str | None = None
    """The Ray cluster, as HOST:PORT or auto. Default: a new one on this machine."""
    cpus: float = Field(1.0, gt=0, le=1024)
    """CPUs that each actor asks Ray for."""
    gpus: float = Field(0.0, ge=0, le=64)
    """GPUs that each actor asks Ray for. Default: 1 if the device is not the CPU."""
    autoscaling: bool = False
    """Start although the cluster is too small, as it will grow."""

    @model_validator(mode="after")
    def _only_ray_has_an_address(self) -> "LauncherSettings":
        if self.address and self.name != "ray":
            raise ValueError("an address is that of a Ray cluster; also give --launcher ray")
        return self


class EvalSettings(Settings):
    episodes: Count = Field(128, le=100_000)
    """Episodes on the stock env that confirm the target."""
    max_steps: Count = 30_000
    """Steps after which an evaluation cuts an episode short."""
    deterministic: bool = False
    """Take the most likely action instead of sampling."""


class RunSettings(Settings):
    """A whole run. Each plugin's section is checked against that plugin's own settings."""

    env: EnvSettings
    backend: dict[str, JsonValue]
    episodic: dict[str, JsonValue]
    learner: dict[str, JsonValue]
    reward: RewardSettings = Field(default_factory=RewardSettings)
    team: TeamSettings = Field(default_factory=TeamSettings)
    launcher: LauncherSettings = Field(default_factory=LauncherSettings)
    eval: EvalSettings = Field(default_factory=EvalSettings)
    agents: int = Field(ge=1, le=MAX_AGENTS)
    """Learners, each in its own process. Default: 3, or 2 on at most 2 cores."""
    steps: Count = 5_000_000
    """The budget of env steps, summed over the agents."""
    target_return: float | None = None
    """Stop once an evaluation on fresh seeds confirms this return."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The seed from which every other seed derives."""
    device: str = "cpu"
    """The torch device of the learners and backends."""
    preset: Literal["paper", "coverage"] | None = None
    """`paper` follows the Divide-and-Explore paper. `coverage` ignores the env's reward and counts states."""
    track_states: bool = False
    """Count the distinct states that each agent and the team reach."""
    callbacks: Names = ()
    """SB3 callbacks for every agent, as module:Class."""


INCIDENTAL = (
    "steps", "target_return", "device", "launcher.", "eval.", "team.threads", "team.restarts", "team.patience",
    "team.checkpoint_seconds",
)  # fmt: skip
"""Settings, or their prefixes, that say how long and where a run goes, and not how it learns."""

S = TypeVar("S", bound=Settings)


def validate(model: type[S], values: Mapping[str, Any], section: str = "") -> S:
    """Build `model`, or raise a one-line error about the first wrong value."""
    try:
        return model.model_validate(values)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    path = [str(part) for part in error["loc"]]
    prefix = [section] if section else []
    name = ".".join(prefix + path)
    if error["type"] == "extra_forbidden":
        owner: Any = model
        for part in path[:-1]:
            owner = getattr(getattr(owner, "model_fields", {}).get(part), "annotation", None)
        fields = getattr(owner, "model_fields", ())
        raise unknown("setting", name, (".".join([*prefix, *path[:-1], field]) for field in fields))
    reason = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if error["type"] == "missing":
        raise InputError(f"{name} must be set")
    if isinstance(error["input"], Mapping) and error["type"] == "value_error":
        raise InputError(reason)
    raise InputError(f"{name} {reason}, got {error['input']!r}")
