"""AGAC, RAPID and AMIGo."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from dne_toolkit_plugins.amigo.teacher import student_reward, teacher_reward
from dne_toolkit_plugins.rapid.ranking import Ranking
from gymnasium.spaces import Discrete
from minigrid.wrappers import FullyObsWrapper
from toys import SMALL, Corridor, Noise, play

from dne_toolkit import DneError, FastPPO, evaluate, load, resume, train
from dne_toolkit.encoding.actions import Actions
from dne_toolkit.encoding.layout import Layout
from dne_toolkit.encoding.senses import Senses
from dne_toolkit.envs.batch import BatchEnv
from dne_toolkit.learners.episodes import Episode
from dne_toolkit.runs.plan import make_plan
from dne_toolkit.testing import SPACES

FULL = {"id": "MiniGrid-DoorKey-5x5-v0", "wrappers": "minigrid.wrappers:FullyObsWrapper"}


def model_of(env, **learner):
    plan = make_plan({"env": env, "learner": SMALL | {"entropy_floor": 0} | learner})
    batch = BatchEnv(plan.source.pool(4, 0), 4, plan.source.observation_space, plan.source.action_space)
    return plan.blueprint.build(plan.blueprint.rows(batch), 0, "cpu")


def test_agac_adds_the_adversarys_surprise_to_advantages_and_its_divergence_to_targets():
    model = model_of(Corridor, name="agac", c=0.5, scale_rewards=False).learn(64)
    actor, adversary = np.array([0.2, 0.7, 0.1]), np.array([0.5, 0.25, 0.25])
    for policy, odds in ((model.policy, actor), (model.adversary, adversary)):
        policy.action_net.load_state_dict({"weight": torch.zeros(3, 128), "bias": torch.tensor(odds).log()})
    buffer, taken = model.rollout_buffer, model.rollout_buffer.actions[:, :, 0].astype(int)
    buffer.log_probs[:], model._current_progress_remaining, dones = np.log(actor)[taken], 0.4, np.zeros((16, 4), bool)
    FastPPO.finish_rollout(model, dones, {})
    advantages, returns = buffer.advantages.copy(), buffer.returns.copy()
    model.finish_rollout(dones, {})
    assert np.allclose(buffer.advantages - advantages, 0.2 * np.log(actor / adversary)[taken], atol=1e-5)
    assert np.allclose(buffer.returns - returns, 0.2 * actor @ np.log(actor / adversary), atol=1e-5)

    rows, frozen = torch.from_numpy(buffer.observations[0]), model.policy.optimizer
    frozen.step, before = lambda *_: None, model.divergence(rows)[0].mean()
    model.train()
    assert model.divergence(rows)[0].mean() < before


def test_rapid_scores_episodes_and_keeps_the_best_steps():
    ranking = Ranking(Senses(Layout.of(Discrete(9)), Actions.of(Discrete(9)), 1, False), 5, 0.1, 0.001)

    def episode(states, reward):
        column = np.array(states, np.uint8)[:, None]
        return Episode(column, column, np.r_[np.zeros(len(states) - 1), reward])

    assert ranking.score(episode([1, 1, 1, 2], 0.5)) == pytest.approx(0.5 + 0.1 * 2 / 4 + 0.001)
    assert ranking.score(episode([1, 3], 0)) == pytest.approx(0.1 + 0.001 * (1 / 2 + 1) / 2)
    ranking.add([episode([4, 4, 4], 0), episode([5, 6, 7], 0), episode([8, 8], 1)])
    assert ranking.kept["actions"].ravel().tolist() == [8, 8, 5, 6, 7]


def test_amigos_rewards_by_hand():
    assert student_reward(np.array([10, 100]), 100) == pytest.approx([0.91, 0.1])
    assert teacher_reward(np.array([1, 1, 0], bool), np.array([6, 7, 50]), 7).tolist() == [-0.3, 0.7, -0.3]


def test_amigos_teacher_favours_what_paid_and_raises_its_threshold_after_ten_good_batches():
    model = model_of(FULL, name="amigo").learn(64)
    model.threshold, model.qualified, origins, cells = 7, 0, model._last_obs, np.array([3, 3, 8, 9])
    for batches in range(1, 21):
        model.teach(origins, cells, cells == 3, np.full(4, 8), np.zeros(4))
        assert model.threshold == 7 + batches // 10
    assert model.policy.teacher(torch.from_numpy(origins))[0].mean(0).argmax() == 3


def test_amigos_student_is_paid_once_for_changing_the_goals_cell():
    model = model_of(FULL | {"id": "MiniGrid-Empty-5x5-v0"}, name="amigo", goal_weight=1)
    model.policy.teacher.head.bias.data[1 + 2 * 5 + 1] = 99  # the cell (2, 1), ahead of the agent
    assert model.env.reset()[:, 0].tolist() == [11] * 4
    assert model.env.step(np.array([2, 2, 0, 1]))[1].tolist() == pytest.approx([0.1, 0.1, 0, 0])
    assert model.env.step(np.array([6, 6, 6, 6]))[1].tolist() == [0] * 4


@pytest.mark.parametrize("env", ["MiniGrid-DoorKey-5x5-v0", "CartPole-v1"])
def test_amigo_refuses_what_is_no_full_grid(env):
    with pytest.raises(DneError, match="amigo needs a fully observed grid"):
        train(env, learner="amigo")


def test_the_fast_engines_full_view_is_the_stock_one():
    source, rng = (
        make_plan({"env": FULL | {"id": "MiniGrid-DoorKey-8x8-v0", "fixed_seed": 3}}).source,
        np.random.default_rng(0),
    )
    pools, one = (source.pool(1, 0), source.stock_pool(1, 0)), np.array([0])
    assert source.has_fast_engine and np.array_equal(*(pool.reset(one)["image"] for pool in pools))
    for action in rng.integers(6, size=(600, 1)):
        assert np.array_equal(*(pool.step(action, one)[0]["image"] for pool in pools))


@pytest.mark.parametrize("kind", SPACES)
@pytest.mark.parametrize("learner", ["agac", "rapid"])
def test_agac_and_rapid_take_any_spaces_and_save_as_sb3_does(learner, kind):
    model = model_of(
        lambda: Noise(*SPACES[kind]),
        name=learner,
        **{"clone_batches": 1, "clone_size": 8} if learner == "rapid" else {},
    )
    model.learn(64).save("model")
    assert {"train/adversary_kl", "train/clone_loss"} & set(model.logger.name_to_value)
    torch.testing.assert_close(type(model).load("model").policy.state_dict(), model.policy.state_dict())


@pytest.mark.parametrize("learner", ["agac", "rapid", "amigo"])
def test_each_trains_in_a_team_loads_and_resumes(learner):
    train(FULL, learner=SMALL | {"name": learner}, agents=2, steps=2048, out="run", eval={"episodes": 2})
    assert resume("run", steps=2560).total_steps == 2560 and len(evaluate("run", 3).returns) == 3
    assert 0 <= play(load("run"), FullyObsWrapper(gym.make(FULL["id"]))) < 1
