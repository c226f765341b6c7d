"""The conformance suite for backends. In a plugin's tests:

@pytest.mark.parametrize("spaces", SPACES)
def test_conformance(spaces):
    check_backend(MyBackend, spaces)
"""

from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

from . import registry
from .backend import Arrays, Backend, Transitions
from .board.shared import Board
from .encoding import trees
from .encoding.actions import Actions
from .encoding.layout import Layout
from .reward.scorer import Scorer

SPACES: dict[str, tuple[Space, Space]] = {
    "vector": (Box(-1, 1, (3,)), Discrete(3)),
    "unbounded": (Box(-np.inf, np.inf, (11,), np.float64), Box(-2, 2, (2, 3))),
    "discrete": (Discrete(500, start=-7), Discrete(4, start=2)),
    "multi-discrete": (MultiDiscrete(np.array([[4, 9], [7, 5]])), MultiDiscrete(np.array([[2, 3], [3, 2]]))),
    "multi-binary": (MultiBinary([3, 4]), MultiBinary(3)),
    "tiny-image": (Box(0, 255, (5, 5, 3), np.uint8), Discrete(2)),
    "channels-last": (Box(0, 255, (20, 33, 3), np.uint8), Box(-1, 1, (1,))),
    "channels-first": (Box(0, 1, (2, 18, 18)), Discrete(2)),
    "nested": (
        Dict(
            note=Text(8),
            screen=Box(0, 255, (16, 16), np.uint8),
            parts=Tuple([Discrete(3), Dict(position=Box(-5, 5, (2,)))]),
        ),
        Discrete(5),
    ),
}
"""Pairs of an observation space and an action space that a general backend should handle."""

_ENVS, _STEPS, _UPDATES = 4, 8, 40


def check_backend(backend: Any, spaces: str | tuple[Space, Space] | None = None) -> None:
    """Raise AssertionError unless `backend`, a name, class or {name, settings}, behaves as one should.

    `spaces` is a key of SPACES, an (observation space, action space) pair, or None for all of SPACES.
    """
    choice = registry.choose("backend", backend, "backend")
    assert choice, "there is no backend to check"
    for pair in SPACES if spaces is None else [spaces]:
        observation_space, action_space = deepcopy(SPACES[pair] if isinstance(pair, str) else pair)
        observation_space.seed(0)
        action_space.seed(0)
        layout, actions = Layout.of(observation_space), Actions.of(action_space)

        def build(layout: Layout = layout, actions: Actions = actions) -> Backend:
            return choice.cls(layout, actions, choice.settings, _ENVS)

        batches = [_episodes(observation_space, action_space, layout, actions) for _ in range(2)]
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            for check in (_check_scores, _check_novelty_falls, _check_board_round_trip):
                check(build, *batches)


def _episodes(observation_space: Space, action_space: Space, layout: Layout, actions: Actions) -> Transitions:
    """The start of one episode in each env."""
    count = _ENVS * _STEPS
    rows = layout.rows(trees.stack([observation_space.sample() for _ in range(count + _ENVS)]), count + _ENVS)
    chosen = actions.flat([action_space.sample() for _ in range(count)], count)
    return Transitions(rows[:count], chosen, rows[_ENVS:], np.arange(count) % _ENVS, np.arange(count) < _ENVS)


def _same(a: Arrays, b: Arrays) -> bool:
    return a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a)


def _check_scores(build: Callable[[], Backend], batch: Transitions, other: Transitions) -> None:
    backend, untouched = build(), deepcopy(batch)
    for part in (batch, Transitions(*(array[:1] for array in other))):
        for _ in range(2):  # before and after an update
            state = deepcopy(backend.state())
            scores = np.asarray(backend.score(part))
            assert scores.shape == part.env.shape, f"score gave shape {scores.shape}, not {part.env.shape}"
            assert np.isfinite(scores).all(), "a score is NaN or infinite"
            assert (scores >= 0).all(), "a score is negative"
            assert _same(state, backend.state()), "score changed the state, so a peer's copy would drift"
            backend.update(part)
    assert _same(batch._asdict(), untouched._asdict()), "the backend changed the batch that it was given"


def _check_novelty_falls(build: Callable[[], Backend], batch: Transitions, other: Transitions) -> None:
    backend = build()
    backend.score(other)
    backend.update(other)
    before = np.mean(backend.score(batch))
    if backend.episodic:  # the same steps again, in the same episodes
        batch = batch._replace(first=np.zeros_like(batch.first))
    for _ in range(_UPDATES):
        after = np.mean(backend.score(batch))
        if not backend.episodic:
            backend.update(batch)
    assert after < before, f"novelty did not fall with visits: {before:.4g} at first, {after:.4g} later"


def _check_board_round_trip(build: Callable[[], Backend], batch: Transitions, other: Transitions) -> None:
    own, copy = Scorer(build()), Scorer(build())
    with Board(agents=2) as board, closing(board.join()) as writer, closing(board.join()) as reader:
        for learnt in (batch, other, batch):  # a whole state, then changes if the backend has them
            own.raw(learnt)
            own.backend.update(learnt)
            writer.publish("state", own.state, own.changes())
            for update in reader.read("state", writer.slot):
                copy.load(update)
            expected = own.raw(other)
            for _ in range(2):
                same = np.allclose(copy.raw(other), expected, rtol=1e-4, atol=1e-7)
                assert same, "a copy made from state() scores differently, at once or after it has scored"
