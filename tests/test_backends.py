from collections import Counter

import numpy as np
import pytest
import torch
from dne_toolkit_plugins.count import Count
from dne_toolkit_plugins.count.table import CountTable
from dne_toolkit_plugins.etd import quasimetric
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import BUILT_IN, Spy

from dne_toolkit import Transitions, registry
from dne_toolkit.encoding.actions import Actions
from dne_toolkit.encoding.layout import Layout
from dne_toolkit.testing import SPACES, check_backend

PATH = [0, 1, 2, 1, 3, 3, 4]


def make(name, space=None, envs=1, **values):
    torch.manual_seed(0)
    choice = registry.choose("backend", {"name": name, **values}, "backend")
    return choice.cls(Layout.of(space or spaces.Discrete(30)), Actions.of(spaces.Discrete(2)), choice.settings, envs)


def episode(states):
    rows, count = np.array(states, np.uint8).reshape(len(states), -1), len(states) - 1
    actions = (np.arange(count, dtype=np.float32) % 2)[:, None]
    return Transitions(rows[:-1], actions, rows[1:], np.zeros(count, int), np.arange(count) == 0)


def outputs(net, states=PATH):
    return net(torch.tensor(states, dtype=torch.uint8)[:, None]).detach().numpy()


@pytest.mark.parametrize("kind", SPACES)
@pytest.mark.parametrize("name", BUILT_IN)
def test_conformance(name, kind):
    check_backend(name, kind)


class Forgetful(Count):
    def state(self):
        return {name: array[:0] if array.ndim == 1 else array for name, array in super().state().items()}


class Meddling(Count):
    def score(self, batch):
        self.update(batch)
        return super().score(batch)


class Misshapen(Count):
    def score(self, batch):
        return super().score(batch)[:, None]


@pytest.mark.parametrize(
    ("backend", "message"),
    [(Spy, "did not fall"), (Forgetful, "scores differently"), (Meddling, "changed the state"), (Misshapen, "shape")],
)
def test_the_suite_catches_faults(backend, message):
    with pytest.raises(AssertionError, match=message):
        check_backend(backend, "discrete")


@settings(derandomize=True, deadline=None, database=None, max_examples=25)
@given(st.lists(st.integers(0, 3000), min_size=1, max_size=8), st.integers(0, 99))
def test_counts_stay_exact_as_the_table_and_its_copy_grow(sizes, seed):
    rng = np.random.default_rng(seed)
    known = rng.integers(1, 2**64, 5000, dtype=np.uint64)
    table, copy, truth = CountTable(), CountTable(), Counter()
    for size in sizes:
        keys = rng.choice(known, size)
        table.visit(keys)
        truth.update(keys.tolist())
        copy.assign(**(table.changes() or table.state()))
    expected = [(truth[key] + 1) ** -0.5 for key in known.tolist()]
    assert table.rarity(known) == pytest.approx(expected) and copy.rarity(known) == pytest.approx(expected)
    assert len(table) == len(copy) == len(truth)


def test_rnd_and_noveld_formulas():
    rnd, noveld = make("rnd"), make("noveld")
    error = ((outputs(rnd.net["predictor"]) - outputs(rnd.net["target"])) ** 2).mean(1)
    assert rnd.score(episode(PATH)) == pytest.approx(error[1:], rel=1e-4)
    expected = np.maximum(np.sqrt(error[1:]) - 0.5 * np.sqrt(error[:-1]), 0)
    assert noveld.score(episode(PATH)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", ["icm", "rnd"])
def test_a_few_rows_score_as_they_do_in_a_large_batch_also_after_learning(name):
    backend, long = make(name, spaces.Box(0, 255, (1,), np.uint8)), episode(PATH * 20)
    for _ in range(3):
        assert backend.score(episode(PATH)) == pytest.approx(backend.score(long)[:6], rel=1e-3)
        backend.update(long)


def test_rnds_target_never_learns():
    rnd = make("rnd")
    before = outputs(rnd.net["target"]), outputs(rnd.net["predictor"])
    rnd.update(episode(PATH))
    assert np.array_equal(before[0], outputs(rnd.net["target"]))
    assert not np.array_equal(before[1], outputs(rnd.net["predictor"]))


def test_icm_and_ride_formulas():
    icm, ride = make("icm"), make("ride")
    phi = outputs(icm.net["phi"])
    inputs = np.hstack([phi[:-1], np.eye(2)[np.arange(6) % 2]])
    predicted = icm.net["predict"](torch.tensor(inputs, dtype=torch.float32)).detach().numpy()
    assert icm.score(episode(PATH)) == pytest.approx(((predicted - phi[1:]) ** 2).mean(1), rel=1e-4)
    impact = np.linalg.norm(np.diff(phi, axis=0), axis=1) / np.sqrt([1, 1, 2, 1, 2, 1])
    assert ride.score(episode(PATH)) == pytest.approx(impact, abs=1e-5)


def test_e3b_equals_the_explicit_inverse():
    e3b = make("e3b", features=4)
    phi = outputs(e3b.net["phi"]) / 2
    expected = [phi[t] @ np.linalg.inv(0.1 * np.eye(4) + phi[:t].T @ phi[:t]) @ phi[t] for t in range(1, 7)]
    for _ in range(2):  # a new episode starts afresh
        assert e3b.score(episode(PATH)) == pytest.approx(expected, rel=1e-3)


def test_etd_is_the_least_distance_from_earlier_states():
    assert quasimetric(torch.tensor([[3.0, 0, 5, 1]]), torch.tensor([[0.0, 4, 3, 9]])).item() == 5 + 2
    assert quasimetric(torch.tensor([[0.0, 4, 3, 9]]), torch.tensor([[3.0, 0, 5, 1]])).item() == 5 + 8
    etd = make("etd")
    z = torch.tensor(outputs(etd.net)[:, :-1])
    expected = [quasimetric(z[:t], z[t : t + 1]).min().item() for t in range(1, 7)]
    assert etd.score(episode(PATH)) == pytest.approx(expected, abs=1e-5)


def test_etd_learns_that_later_states_are_farther():
    etd, line = make("etd", passes=4, discount=0.8), episode(range(30))
    for _ in range(150):
        etd.update(line)
    z = torch.tensor(outputs(etd.net, list(range(30)))[:, :-1])
    distances = quasimetric(z, z)
    assert distances.diagonal(2).mean() < distances.diagonal(15).mean()
    assert distances.diagonal(2).mean() < distances.diagonal(-2).mean()  # there is no way back


def test_deir_formula():
    deir = make("deir")
    e, h = outputs(deir.net["embed"]), [np.zeros(32, np.float32)]  # h[i] is the state before observation i
    for embedding in e:
        h.append(deir.net["gru"](torch.tensor(embedding), torch.tensor(h[-1])).detach().numpy())
    expected = [
        min(((e[i] - e[t]) ** 2).sum() / (np.linalg.norm(h[i] - h[t]) + 1e-6) for i in range(t)) for t in (1, 2, 3, 4)
    ]
    assert deir.score(episode(PATH))[:4] == pytest.approx(expected, rel=1e-3, abs=1e-6)


def test_parts_pays_for_a_new_kind_of_cell_and_not_for_moving_one():
    parts = make("parts", spaces.Box(0, 9, (2, 2), np.uint8), effects=False)
    grids = [[0, 0, 0, 0], [0, 7, 0, 0], [7, 0, 0, 0], [7, 0, 3, 4]]
    assert parts.score(episode(grids)).tolist() == [1, 0, 2]
    parts.update(episode(grids))
    for _ in range(6):
        parts.score(episode(grids[:2]))
        parts.update(episode(grids[:2]))
    # Of 7 episodes, all saw a 7 and one saw a 3 and a 4: sqrt(8 / 8), and twice sqrt(8 / 2).
    assert parts.score(episode(grids)).tolist() == [1, 0, 4]


def test_parts_pays_once_for_each_action_that_brings_a_part_about():
    # The actions alternate between 0 and 1, so the last step reaches 1 by another action than the first did.
    assert make("parts").score(episode([0, 1, 0, 1, 2, 2, 1])).tolist() == [2, 1, 0, 2, 0, 1]


@pytest.mark.parametrize("name", ["deir", "e3b", "etd", "parts", "ride"])
def test_envs_do_not_share_episodes_and_batching_changes_nothing(name):
    a, b = episode(PATH), episode(PATH[::-1])._replace(env=np.ones(6, int))
    woven = Transitions(*(np.stack(pair, 1).reshape(12, *pair[0].shape[1:]) for pair in zip(a, b, strict=True)))
    apart = make(name, envs=2)
    expected = np.stack([apart.score(a), apart.score(b)], 1).ravel()
    assert make(name, envs=2).score(woven) == pytest.approx(expected, rel=1e-3, abs=1e-4)
