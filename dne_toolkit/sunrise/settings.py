"""The settings of the two algorithms, for their constructors and for `dne run` alike."""

from typing import Literal

from pydantic import Field

from ..settings import Count, Fraction, Settings


class EnsembleSettings(Settings):
    members: int = Field(5, ge=1, le=256)
    """N, the agents of the ensemble."""
    temperature: float = Field(10.0, ge=0)
    """T of the weighted backup. 0 turns it off."""
    ucb: float = Field(1.0, ge=0)
    """lambda of the UCB action choice. With 0, each episode follows one member."""
    beta: float = Field(0.5, gt=0, le=1)
    """The share of the transitions that each member learns from. 1 turns the bootstrap masks off."""
    gamma: Fraction = 0.99
    """The discount."""
    gradient_steps: int = Field(-1, ge=-1)
    """Updates after each step of all the envs. -1: as many as there are envs."""
    width: int = Field(256, ge=2, le=8192)
    """Units in each hidden layer."""
    buffer_size: Count | None = Field(None, le=100_000_000)
    """Frames that replay keeps. Default: a million, or as many as fit in 2 GB."""
    float32: bool = False
    """Multiply the hidden layers in float32 even on a CPU that has bfloat16."""


class SacSettings(EnsembleSettings):
    learning_rate: float = Field(3e-4, gt=0)
    """Adam's step size."""
    batch_size: Count = Field(256, le=1_000_000)
    """Transitions in each update."""
    learning_starts: int = Field(1000, ge=0)
    """Steps of random actions before the first update."""
    n_steps: Count = Field(1, le=1000)
    """Rewards in each return."""
    tau: Fraction = 0.005
    """How far each update moves the target critics."""
    shift: int = Field(4, ge=0, le=15)
    """Pixels by which training moves each image at random."""


class RainbowSettings(EnsembleSettings):
    learning_rate: float = Field(1e-4, gt=0)
    """Adam's step size."""
    batch_size: Count = Field(32, le=1_000_000)
    """Transitions in each update."""
    learning_starts: int = Field(1600, ge=0)
    """Steps of random actions before the first update."""
    n_steps: Count = Field(20, le=1000)
    """Rewards in each return."""
    target_update_interval: Count = 2000
    """Updates between copies to the target network."""
    atoms: int = Field(51, ge=2, le=10_000)
    """Values that a return's distribution can take."""
    support: float = Field(10.0, gt=0)
    """The atoms span -support to support."""
    noise: float = Field(0.1, ge=0)
    """sigma_0 of the noisy layers."""
    prior: float = Field(0.0, ge=0)
    """The size of a fixed random function in each member's logits, which keeps them apart where they have no data."""
    priority_exponent: Fraction = 0.5
    """A transition is drawn in proportion to its loss to this power."""
    rewards: Literal["clip", "fit"] | None = None
    """`clip` to [-1, 1], or divide to `fit` the largest return into the support. Default: clip with images."""
