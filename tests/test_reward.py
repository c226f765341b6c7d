import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import Corridor

from dne_toolkit import Board, DivideAndExplore, DneError
from dne_toolkit.reward.decay import Returns
from dne_toolkit.reward.mixing import mix, own_weight
from dne_toolkit.reward.normalise import Moments, RewardSize, standardise
from dne_toolkit.settings import RewardSettings

RAW = {"alpha": 1, "standardise": False, "relative": False, "decay": "none"}
LEFT, RIGHT, STAY = range(3)
seeded = settings(derandomize=True, deadline=None, database=None)


def walk(env, actions):
    env.reset()
    return [env.step(action)[4]["intrinsic_reward"] for action in actions]


def factor(returns, **values):
    reward, history = RewardSettings(**values), Returns()
    for value in returns:
        history.add(value, reward.phi)
    return history.factor(reward)


def test_mix_with_the_papers_weights():
    mixed = mix(np.array([1.0]), [np.array([0.5]), np.array([0.2])], own_weight(3, 0.07, 0.465), 3)
    assert mixed == pytest.approx([0.07 + 0.2325 + 0.093])


def test_weights_sum_to_one_while_a_peer_is_silent():
    assert mix(np.array([1.0]), [np.array([0.0])], 0.2, 3) == pytest.approx([0.2 / 0.6])
    assert mix(np.array([0.3]), [], 0.0, 3) == pytest.approx([0.3])


@pytest.mark.parametrize(("agents", "w_s", "w_o"), [(3, 0.5, 0.5), (3, None, 0.6), (1, 0.5, None)])
def test_weights_that_cannot_sum_to_one_are_refused(agents, w_s, w_o):
    with pytest.raises(DneError, match="must be 1"):
        own_weight(agents, w_s, w_o)


def test_adaptive_decay_by_hand():
    # 0.98^2 * 1 + 0.98 * 0 + 0.5 = 1.4604
    assert factor([1, 0, 0.5], decay_limit=42) == pytest.approx(1 - 1.4604 / 42)
    # U = R* / (1 - phi) = 40
    assert factor([1, 0, 0.5], best_return=0.8) == pytest.approx(1 - 1.4604 / 40)


def test_adaptive_decay_measures_negative_returns_from_the_worst():
    assert factor([-200] * 500, best_return=-100) == pytest.approx(1)
    assert factor([-200] + [-150] * 900, best_return=-100) == pytest.approx(0.5)
    assert factor([-200] + [-90] * 900, best_return=-100) == 0


def test_a_constant_return_is_no_success():
    assert factor([0.1] * 500) == factor([-5] * 500) == 1


def test_linear_decay_by_hand():
    assert factor([9] * 3, decay="linear", decay_limit=12) == 0.75
    assert factor([9] * 13, decay="linear", decay_limit=12) == 0


@seeded
@given(st.lists(st.floats(-1e9, 1e9), max_size=30), st.none() | st.floats(-1e9, 1e9), st.none() | st.floats(1e-3, 1e6))
def test_decay_stays_between_0_and_1(returns, best, limit):
    assert 0 <= factor(returns, best_return=best, decay_limit=limit) <= 1


@seeded
@given(st.lists(st.lists(st.floats(-1e3, 1e3), min_size=1, max_size=9), min_size=1, max_size=9))
def test_moments_of_batches_equal_those_of_the_whole(batches):
    moments = Moments()
    for batch in batches:
        moments.update(np.array(batch))
    whole = np.concatenate(batches)
    assert (moments.mean, moments.variance) == pytest.approx((whole.mean(), whole.var()), abs=1e-6)


def test_standardise_centres_scales_and_clips():
    assert standardise(np.array([1.0, 5.0, 99.0]), 3, 2, 0.1) == pytest.approx([-0.1, 0.1, 0.5])


def test_reward_size_of_sparse_and_dense_rewards():
    sparse, dense = RewardSize(), RewardSize()
    sparse.update(np.array([0.0] * 999 + [7.0]))
    dense.update(np.full(1000, -2.0))
    assert (RewardSize().value, sparse.value, dense.value) == (1, 7, 20)


def test_count_bonus_by_hand():
    env = DivideAndExplore(Corridor(), "count", update_every=4, mask=False, **RAW)
    assert walk(env, [RIGHT, STAY, STAY, RIGHT]) == [1, 1, 1, 1]
    assert walk(env, [RIGHT, RIGHT, RIGHT]) == pytest.approx([1 / math.sqrt(4), 1 / math.sqrt(2), 1])


def test_the_mask_pays_only_an_episodes_first_visit():
    env = DivideAndExplore(Corridor(), "count", **RAW)
    assert walk(env, [STAY, RIGHT, STAY, LEFT, RIGHT, RIGHT]) == [0, 1, 0, 0, 0, 1]
    assert walk(env, [RIGHT]) == [1]


def test_a_state_that_only_a_peer_has_visited_earns_less():
    with Board(agents=2) as board:
        peer, agent = (
            DivideAndExplore(Corridor(), "count", board=board, update_every=8, sync_every=8, own_weight=0.2, **RAW)
            for _ in range(2)
        )
    walk(peer, [RIGHT] + [STAY] * 7)
    agent.engine.sync()
    assert walk(agent, [RIGHT, RIGHT]) == pytest.approx([0.2 + 0.8 / math.sqrt(9), 1])


def test_a_peers_score_is_divided_by_the_mean_that_the_peer_published():
    with Board(agents=2) as board:
        peer, agent = (
            DivideAndExplore(Corridor(), "rnd", board=board, own_weight=0, update_every=8, seed=seed, **RAW)
            for seed in range(2)
        )
    walk(peer, [RIGHT, LEFT] * 4)
    peer.engine.sync()
    agent.engine.sync()
    expected = walk(peer, [RIGHT])  # alone, the peer earns its own normalised score
    assert walk(agent, [RIGHT]) == pytest.approx(expected)
    peer.engine.novelty.own.moments.mean *= 4
    peer.engine.sync()
    agent.engine.sync()
    assert walk(agent, [RIGHT]) == pytest.approx([expected[0] / 4])


def test_the_weight_falls_as_episodes_are_won():
    env = DivideAndExplore(Corridor(3), "count", alpha=0.1, relative=False, decay_limit=4, phi=0.5, update_every=2)
    for _ in range(3):
        walk(env, [RIGHT, RIGHT])
    assert env.metrics["bonus/weight"] == pytest.approx(0.1 * (1 - 1.75 / 4))


@pytest.mark.parametrize(("combine", "expected"), [("product", [2, 0]), ("sum", [1 + 3 * 2, 1])])
def test_a_lifelong_and_an_episodic_backend_combine(combine, expected):
    env = DivideAndExplore(Corridor(), "count", episodic="parts", combine=combine, episodic_weight=3, mask=False, **RAW)
    assert walk(env, [RIGHT, STAY]) == expected


def test_the_default_bonus_is_centred():
    env, rng = DivideAndExplore(Corridor(30, 10**6), "count", update_every=200), np.random.default_rng(0)
    bonuses = np.array([walk(env, rng.integers(3, size=20)) for _ in range(30)])[20:]
    assert bonuses.min() < 0 < bonuses.max()
    assert abs(bonuses.mean()) < 0.5 * bonuses.std()
