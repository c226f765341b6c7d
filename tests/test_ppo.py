import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import DummyVecEnv
from toys import SMALL, Corridor, Noise

from dne_toolkit import VecDivideAndExplore
from dne_toolkit.encoding.actions import Actions
from dne_toolkit.encoding.layout import Layout
from dne_toolkit.encoding.senses import Senses
from dne_toolkit.envs.batch import BatchEnv
from dne_toolkit.learners import acting
from dne_toolkit.learners.callbacks import EntropyFloor, InputStatistics
from dne_toolkit.learners.imitation import Imitation, erase_loops, is_win
from dne_toolkit.learners.ppo import FastPPO
from dne_toolkit.learners.returns import running_returns
from dne_toolkit.nets.adam import FusedAdam
from dne_toolkit.runs.plan import make_plan
from dne_toolkit.testing import SPACES


def batch_env(plan, envs=4):
    source = plan.source
    return BatchEnv(source.pool(envs, 0), envs, source.observation_space, source.action_space)


@pytest.mark.parametrize(
    ("task", "arguments"),
    [
        ("CartPole-v1", {}),
        ("CartPole-v1", {"clip_range_vf": 0.01, "normalize_advantage": False, "target_kl": 1e-5}),
        ("Pendulum-v1", {}),
        ("Pendulum-v1", {"use_sde": True, "sde_sample_freq": 4}),
    ],
)
def test_learning_matches_stock_ppo(task, arguments):
    """The same seed gives the same rollouts, advantages, losses and parameters, with timeouts and terminations."""

    def learn(algorithm, **policy):
        env = DummyVecEnv([lambda: gym.make(task, max_episode_steps=14)] * 4)
        options = {"n_steps": 32, "batch_size": 128, "n_epochs": 3, "ent_coef": 0.01, "seed": 0} | arguments
        return algorithm("MlpPolicy", env, policy_kwargs=policy, **options).learn(128)

    stock, fast = learn(PPO), learn(FastPPO, optimizer_class=FusedAdam)
    assert np.allclose(stock.rollout_buffer.advantages.ravel(), fast.rollout_buffer.advantages.T.ravel(), atol=1e-4)
    for name in ("policy_gradient_loss", "value_loss", "entropy_loss"):
        logged = [model.logger.name_to_value[f"train/{name}"] for model in (stock, fast)]
        assert logged[1] == pytest.approx(logged[0], rel=1e-4, abs=1e-6)
    torch.testing.assert_close(fast.policy.state_dict(), stock.policy.state_dict(), atol=1e-5, rtol=1e-4)


def row_model(make, **learner):
    plan = make_plan({"env": make, "learner": SMALL | learner})
    return plan.blueprint.build(plan.blueprint.rows(batch_env(plan)), 0, "cpu")


@pytest.mark.parametrize("kind", ["discrete", "nested"])
def test_the_lean_policy_gives_stock_values_and_gradients(kind):
    model = row_model(lambda: Noise(*SPACES[kind])).learn(64)
    policy, rows = model.policy, torch.tensor(model._last_obs)
    torch.nn.init.normal_(policy.action_net.weight)
    actions, values, log_prob = policy(rows)
    results = []
    for evaluate in (type(policy).evaluate_actions, ActorCriticPolicy.evaluate_actions):
        terms = evaluate(policy, rows, actions)
        results.append((terms, torch.autograd.grad(sum(term.sum() for term in terms), list(policy.parameters()))))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close((values, log_prob), results[1][0][:2], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize(
    "spaces",
    [SPACES["vector"], SPACES["unbounded"], SPACES["discrete"], (Dict(a=Discrete(4), b=Box(0, 9, (2,))), Discrete(3))],
)
def test_compiled_acting_gives_the_policys_own_values_and_probabilities(spaces, shared):
    model = row_model(lambda: Noise(*spaces), shared=shared, frames=2, depth=3, width=30).learn(128, InputStatistics(2))
    torch.nn.init.normal_(model.policy.action_net.weight)
    actions, values, log_probs = acting._compiled(model.policy)(model._last_obs)
    expected = ActorCriticPolicy.evaluate_actions(model.policy, torch.tensor(model._last_obs), torch.tensor(actions))
    torch.testing.assert_close((torch.tensor(values), torch.tensor(log_probs)), expected[:2], atol=1e-4, rtol=1e-4)


def test_compiled_acting_samples_by_the_probabilities():
    policy, odds = row_model(Corridor, recall=False).policy, torch.tensor([0.7, 0.1, 0.2])
    policy.action_net.weight.data[:], policy.action_net.bias.data[:] = 0, odds.log()
    actions = acting._compiled(policy)(np.zeros((20_000, 1), np.uint8))[0]
    assert np.bincount(actions) / 20_000 == pytest.approx(odds.numpy(), abs=0.015)


def test_sb3_loads_and_trains_the_saved_model():
    model = row_model(Corridor).learn(128)
    model.save("model")
    for algorithm in (PPO, FastPPO):
        loaded = algorithm.load("model", model.get_env())
        torch.testing.assert_close(loaded.policy.state_dict(), model.policy.state_dict())
        assert loaded.learn(64).num_timesteps == 64


def test_the_return_filter_runs_along_time_within_each_env():
    rewards, dones = (np.array([[1.0, 10], [1, 10], [1, 10]]), np.array([[False, True], [False] * 2, [False] * 2]))
    assert running_returns(rewards, dones, np.zeros(2), 0.5).tolist() == [[1, 10], [1.5, 10], [1.75, 15]]


def test_envs_that_time_out_together_are_put_out_of_step():
    env = batch_env(make_plan({"env": lambda: Corridor(limit=8)}))
    env.reset()
    ends = np.array([env.step(np.full(4, 2))[2] for _ in range(40)])
    assert ends[7].all() and ends[16:].sum(1).max() == 1
    assert {length for _, length in env.recent} == {8}  # the cut episodes are not recorded


def test_the_entropy_floor_holds_until_returns_rise():
    def weight(length):
        plan = make_plan({"env": lambda: Corridor(length), "learner": SMALL, "target_return": 0.5})
        env = VecDivideAndExplore(batch_env(plan), plan.engine(), deferred=True)
        model = plan.blueprint.build(plan.blueprint.rows(env), 0, "cpu")
        model.policy.action_net.bias.data[1] = 9  # certain to go right
        return model.learn(64 * 25, EntropyFloor(0.5, model.ent_coef)).ent_coef

    assert weight(length=99) == pytest.approx(20 * 0.03)
    assert weight(length=3) == 0.03


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 6), min_size=1, max_size=40))
def test_erasing_loops_leaves_a_path_that_was_walked(states):
    kept = erase_loops(np.array(states))
    path = [states[step] for step in kept]
    assert len(set(path)) == len(path) and path[0] == states[0] and kept[-1] == len(states) - 1
    assert [states[step + 1] for step in kept[:-1]] == path[1:]


def test_only_a_sparse_final_reward_is_a_win():
    assert is_win(np.array([-10, 0, 1]))
    assert not is_win(np.array([1.0, 1, 1])) and not is_win(np.array([0.0, 0]))


def test_a_win_that_spans_rollouts_is_kept_without_its_loop():
    senses = Senses(Layout.of(gym.spaces.Discrete(9)), Actions.of(gym.spaces.Discrete(9)), 1, False)
    imitation = Imitation(senses, envs=1, gamma=0.5, capacity=100)
    states = np.array([7, 7, 7, 7, 0, 1, 2, 1, 3], np.uint8).reshape(3, 3, 1, 1)
    steps = np.arange(9).reshape(3, 3, 1)
    for rows, step in zip(states, steps, strict=True):
        imitation.watch(rows, step[..., None], 1.0 * (step == 8), np.isin(step, [3, 8]))
    (win,) = imitation.found
    assert (win.rows.ravel().tolist(), win.actions.ravel().tolist()) == ([0, 1, 3], [4, 7, 8])
    assert win.returns.tolist() == [0.25, 0.5, 1]
