import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from dne_toolkit import DneError
from dne_toolkit.encoding.actions import Actions
from dne_toolkit.encoding.hashing import Hasher
from dne_toolkit.encoding.layout import Layout
from dne_toolkit.encoding.senses import Senses
from dne_toolkit.nets.one_hot import OneHotLinear
from dne_toolkit.testing import SPACES

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)


def test_a_nested_observation_becomes_codes_then_values():
    space = spaces.Dict(a=spaces.Box(-1, 1, (2,)), b=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Text(3)]))
    layout = Layout.of(space)
    assert layout.rows({"a": np.array([0.5, -1]), "b": (1, "hi")}, 1).tolist() == [[2, 0.5, -1]]
    assert layout.classes.tolist() == [3]
    assert Layout.of(space, ["b.0"]).size == 1


def test_channel_order_makes_no_difference():
    image = np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype=np.uint8)
    last, first = (Layout.of(spaces.Box(0, 255, shape, np.uint8)) for shape in (image.shape, (3, 20, 30)))
    assert np.array_equal(last.rows(image, 1), first.rows(image.transpose(2, 0, 1), 1))


def test_large_whole_numbers_stay_distinct():
    layout = Layout.of(spaces.Discrete(10**12))
    assert len(set(Hasher(layout)(layout.rows(10**11 + np.arange(1000), 1000)))) == 1000


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (spaces.Dict(a=spaces.Discrete(2), route=spaces.Sequence(spaces.Discrete(2))), "'route' is a Sequence"),
        (spaces.Graph(spaces.Discrete(2), None), "Graph"),
        (spaces.Text(4), "no numbers"),
    ],
)
def test_a_space_that_cannot_work_is_named(space, message):
    with pytest.raises(DneError, match=message):
        Layout.of(space)


def test_keys_are_the_same_in_every_process_and_release():
    layout = Layout.of(spaces.MultiDiscrete([5, 5]))
    assert Hasher(layout)(layout.rows([1, 2], 1)).tolist() == [8209334210753471101]


@pytest.mark.parametrize(("scale", "shift"), [(1e-4, 0), (1e4, 0), (1, 1e3)])
def test_bins_do_not_depend_on_units(scale, shift):
    layout, points = (Layout.of(spaces.Box(-np.inf, np.inf, (2,))), np.random.default_rng(0).normal(size=(500, 2)))

    def cells(points):
        hasher, rows = Hasher(layout), layout.rows(points, 500)
        hasher.calibrate(rows)
        return len(set(hasher(rows)))

    assert 50 < cells(points) < 200
    assert cells(points * scale + shift) == pytest.approx(cells(points), abs=2)


@pytest.mark.parametrize("name", SPACES)
def test_actions_survive_the_flat_form(name):
    space = SPACES[name][1]
    space.seed(0)
    actions, samples = Actions.of(space), [space.sample() for _ in range(9)]
    flat = actions.flat(samples, 9)
    assert np.allclose(actions.for_env(flat), samples, atol=1e-6)
    assert (flat >= actions.low).all() and (flat <= actions.high).all()


@seeded
@given(st.lists(st.integers(1, 9), min_size=1, max_size=12), st.integers(0, 99))
def test_one_hot_layer_equals_the_dense_product(classes, seed):
    rng = np.random.default_rng(seed)
    layer = OneHotLinear(np.arange(len(classes)), np.array(classes), 5)
    rows = torch.tensor(rng.integers(classes, size=(7, len(classes))), dtype=torch.uint8)
    hot = torch.cat([torch.eye(n)[rows[:, i].long(), 1:] for i, n in enumerate(classes)], 1)
    upstream = torch.tensor(rng.normal(size=(7, 5)), dtype=torch.float32)
    expected = hot @ layer.weight[: hot.shape[1]]
    (gradient,) = torch.autograd.grad(expected, layer.weight, upstream)
    for path in (layer, layer.portable):
        out = path(rows)
        torch.testing.assert_close(out, expected)
        torch.testing.assert_close(torch.autograd.grad(out, layer.weight, upstream)[0], gradient)


def senses(frames):
    return Senses(Layout.of(spaces.Discrete(5)), Actions.of(spaces.Discrete(3)), frames, recall=True)


def test_recall_shows_what_was_done_on_the_last_visit():
    seen = senses(1).replay(np.array([[4], [2], [4], [4]], np.uint8), np.array([[1], [0], [2], [0]]))
    # previous action + 1, earlier visits, action on the last visit + 1, observation
    assert seen.tolist() == [[0, 0, 0, 4], [2, 0, 0, 2], [1, 1, 2, 4], [3, 2, 3, 4]]


@seeded
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), min_size=1, max_size=20), st.integers(1, 3))
def test_replaying_an_episode_shows_what_living_it_showed(steps, frames):
    eyes, table = senses(frames), np.array(steps, np.uint8)
    rows, actions = table[:, :1].copy(), table[:, 1:].copy()
    memory = eyes.blank(1)
    for _ in range(2):  # the second episode must not recall the first
        lived = []
        for t in range(len(steps)):
            memory = eyes.perceive(memory, rows[t : t + 1], actions[t - 1], np.array([t == 0]))
            lived.append(memory.seen[0])
        assert np.array_equal(lived, eyes.replay(rows, actions))
