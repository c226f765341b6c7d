"""The teacher: it picks a cell for the student to change, and learns to pick ones that are hard but possible."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from dne_toolkit.encoding.layout import Layout
from dne_toolkit.learners.policy import RowPolicy
from dne_toolkit.nets.encoder import Encoder

_WIDTH = 64


class Grid(NamedTuple):
    """Where the grid lies in a row, whose first column is the goal."""

    start: int
    cells: int
    channels: int

    def of(self, rows: Any) -> Any:
        return rows[:, self.start : self.start + self.cells * self.channels].reshape(len(rows), self.cells, -1)


def student_reward(steps: np.ndarray, limit: int) -> np.ndarray:
    """1 - 0.9 t / T, for a goal reached in t steps."""
    return 1 - 0.9 * steps / limit


def teacher_reward(reached: np.ndarray, steps: np.ndarray, threshold: int) -> np.ndarray:
    """+0.7 for a goal that was reached and took at least t* steps, and -0.3 otherwise."""
    return np.where(reached & (steps >= threshold), 0.7, -0.3)


class Teacher(nn.Module):
    """A cell's logit has a part for its place, given the whole grid, and a part for what it holds."""

    def __init__(self, layout: Layout, grid: Grid) -> None:
        super().__init__()
        self.grid, self.encoder, self.head = grid, Encoder(layout, _WIDTH, 1), nn.Linear(_WIDTH, grid.cells + 1)
        self.contents = nn.Parameter(torch.zeros(grid.channels, int(layout.classes.max())))
        nn.init.zeros_(self.head.weight)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, cells) log-probabilities and (batch,) expected rewards, from rows with no goal."""
        outputs = self.head(self.encoder(rows))
        codes = self.grid.of(rows).long().clamp(0, self.contents.shape[1] - 1)
        logits = outputs[:, 1:] + self.contents[torch.arange(self.grid.channels), codes].sum(2)
        return logits.log_softmax(1), outputs[:, 0]

    def loss(self, rows: Tensor, goals: Tensor, rewards: Tensor, entropy_weight: float) -> Tensor:
        """REINFORCE with a baseline."""
        logs, expected = self(rows)
        error, entropy = rewards - expected, -(logs.exp() * logs).sum(1)
        chosen = logs.gather(1, goals[:, None])[:, 0]
        return (error.square() / 2 - error.detach() * chosen - entropy_weight * entropy).mean()


class Goals(NamedTuple):
    """One row for each env."""

    origin: np.ndarray
    """The row, with no goal, at which the goal was set."""
    cell: np.ndarray


class TaughtPolicy(RowPolicy):
    """The student, with its teacher: a saved policy needs goals too."""

    def __init__(self, *args: Any, grid: Grid, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.teacher = Teacher(self.features_extractor_kwargs["layout"], grid)

    def reached(self, rows: np.ndarray, goals: Goals) -> np.ndarray:
        """Whether each goal's cell has changed: the student entered it, emptied it, or opened what is there."""
        grid, places = self.teacher.grid, (np.arange(len(rows)), goals.cell)
        return (grid.of(rows)[places] != grid.of(goals.origin)[places]).any(1)

    @torch.no_grad()
    def renewed(self, rows: np.ndarray, goals: Goals | None, due: np.ndarray) -> Goals:
        origin, cell = (part.copy() for part in goals or (rows, np.zeros(len(rows), int)))
        if due.any():
            logs, _ = self.teacher(torch.from_numpy(rows[due]).to(self.device))
            origin[due], cell[due] = rows[due], torch.multinomial(logs.exp(), 1)[:, 0].cpu().numpy()
        return Goals(origin, cell)


def with_goal(rows: np.ndarray, cells: Any, dtype: Any) -> np.ndarray:
    joined = np.empty((len(rows), rows.shape[1] + 1), dtype)
    joined[:, 0], joined[:, 1:] = cells, rows
    return joined
