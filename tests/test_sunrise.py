import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3 import SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecFrameStack
from toys import Corridor, Noise, Spy

from dne_toolkit import DivideAndExplore, DneError, SunriseRainbow, SunriseSAC, evaluate, load, resume, train
from dne_toolkit.encoding.layout import Layout
from dne_toolkit.runs.directory import RunDirectory
from dne_toolkit.sunrise.ensemble import backup_weights, bootstrap_masks, masked_mean, own_transitions, ucb_choice
from dne_toolkit.sunrise.layers import Convolutions, Linear, NoisyLinear, shifted
from dne_toolkit.sunrise.priorities import Priorities
from dne_toolkit.sunrise.rainbow import project
from dne_toolkit.sunrise.replay import Replay

TINY = {"members": 3, "width": 8, "batch_size": 8, "learning_starts": 10}
PLAIN = {"members": 1, "temperature": 0, "ucb": 0, "beta": 1}
PICTURE = Box(0, 255, (24, 20, 3), np.uint8)


def test_the_backup_weight_by_hand():
    q = torch.tensor([[1.0, 5.0, -9.0], [1.2, 5.0, 9.0]])  # deviations of 0.1, 0 and 9
    assert backup_weights(q, 10).tolist() == pytest.approx([1 / (1 + math.e) + 0.5, 1, 0.5])
    assert backup_weights(q, 0).tolist() == [1, 1, 1]


@pytest.mark.parametrize(("ucb", "choice"), [(0, 0), (1, 1), (10, 2)])
def test_the_ucb_choice_by_hand(ucb, choice):
    q = torch.tensor([[[2.0, 0.5, -2.0]], [[2.0, 2.5, 2.0]]])  # means 2, 1.5, 0 and deviations 0, 1, 2
    assert ucb_choice(q, ucb).item() == choice


def test_masks_are_bernoulli_and_never_empty():
    np.random.seed(0)
    masks = bootstrap_masks(40_000, 2, 0.5)
    assert masks.any(1).all() and masks.mean(0) == pytest.approx([0.625] * 2, abs=0.01)  # 1/2 + half of 1/4
    assert bootstrap_masks(9, 3, 1).all()
    assert masked_mean(torch.tensor([[1.0, 3, 50], [7, 8, 9]]), torch.tensor([[1.0, 1, 0], [0, 0, 0]])) == 2


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.floats(-4, 4) | st.sampled_from([-1.0, 0.0, 2.0]), st.sampled_from([0, 0.5, 0.99, 1]))
def test_the_projection_splits_each_atom_between_its_neighbours(reward, discount):
    atoms, probabilities = [-2.0, -1, 0, 1, 2], [0.1, 0.2, 0.3, 0.15, 0.25]
    moved = [min(max(reward + discount * atom, -2), 2) for atom in atoms]
    expected = [sum(p * max(1 - abs(z - atom), 0) for z, p in zip(moved, probabilities, strict=True)) for atom in atoms]
    given_as = [[[probabilities]], [reward], [float(discount)], atoms]
    assert project(*map(torch.tensor, given_as))[0, 0].tolist() == pytest.approx(expected, abs=1e-5)


def test_priorities_set_how_often_a_step_is_drawn():
    priorities = Priorities(5)
    priorities.assign(np.array([0, 2, 4]), np.array([1, 3, 6]))
    assert np.bincount(priorities.draw(1000)).tolist() == pytest.approx([100, 0, 300, 0, 600], abs=1)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 3), st.integers(1, 3), st.integers(1, 5), st.integers(0, 99))
def test_replay_gives_back_true_steps_however_it_wraps(envs, frames, n_steps, seed):
    rng, replay, truth = np.random.default_rng(seed), Replay(20 * envs, envs, frames), {}
    rows, episodes = rng.integers(1 << 40, size=(envs, frames)), np.arange(envs)
    for time in range(70):
        after, dones = np.c_[rows[:, 1:], rng.integers(1 << 40, size=envs)], rng.random(envs) < 0.2
        names = time * envs + np.arange(envs)
        truth |= {name: (rows[env].tolist(), after[env].tolist(), episodes[env]) for env, name in enumerate(names)}
        replay.add(rows, after, dones, {"name": names}, {})
        rows, episodes = np.where(dones[:, None], rng.integers(1 << 40, size=after.shape), after), episodes + 9 * dones
        draw = replay.draw(6, n_steps)
        for slots, counted in zip(draw.slots, draw.counted, strict=True):
            first, *_ = drawn = replay.columns["name"][slots[counted]].tolist()
            wanted = [first + k * envs for k in range(n_steps)]
            assert drawn == [name for name in wanted if name in truth and truth[name][2] == truth[first][2]]
            assert replay.rows(replay.moved(slots[:1], -1))[0].tolist() == truth[first][0]
            assert replay.rows(slots[-1:])[0].tolist() == truth[drawn[-1]][1]


@pytest.mark.parametrize("stack", ["sb3", "gymnasium"])
def test_replay_stores_each_atari_frame_once(stack):
    def make(*shape):
        return Noise(Box(0, 255, (84, 84, *shape), np.uint8), Discrete(3))

    env = gym.wrappers.FrameStackObservation(make(), 4)
    env = VecFrameStack(make_vec_env(lambda: make(1)), 4) if stack == "sb3" else env
    columns = SunriseRainbow("CnnPolicy", env, buffer_size=100_000, **TINY).learn(16).replay_buffer.columns
    assert columns["frame"].shape == (100_000, 84 * 84) and sum(array.nbytes for array in columns.values()) < 0.75e9


@pytest.mark.parametrize(("length", "discount"), [(99, 0.5**2), (2, 0.0)])
def test_a_time_limit_is_bootstrapped_and_a_termination_is_not(length, discount):
    class TwoSteps(Corridor):
        def step(self, action):
            self.steps += 1
            return self.steps, float(self.steps), self.steps == length, self.steps == 2, {}

    model = SunriseRainbow("MlpPolicy", TwoSteps(), gamma=0.5, **TINY).learn(10)
    batch = model._batch(model.replay_buffer.draw(50, 20))
    first = batch.rows[:, 0] == 0
    assert set(batch.next_rows.flatten().tolist()) == {2} and set(batch.returns[first].tolist()) == {1 + 0.5 * 2}
    assert set(batch.discounts[first].tolist()) == {discount}


def test_one_member_with_all_parts_off_is_sb3s_sac(monkeypatch):
    ours = SunriseSAC("MlpPolicy", "Pendulum-v1", float32=True, learning_rate=0.01, seed=0, **TINY | PLAIN).learn(10)
    stock = SAC("MlpPolicy", "Pendulum-v1", learning_rate=0.01, policy_kwargs={"net_arch": [8, 8]})
    actor, critics, targets = ours.policy.actor[::2], ours.policy.critic.net[::2], ours.target.net[::2]
    pairs = [(actor[i], 0, slice(None), layer) for i, layer in enumerate(stock.actor.latent_pi[::2])]
    pairs += [(actor[2], 0, slice(0, 1), stock.actor.mu), (actor[2], 0, slice(1, 2), stock.actor.log_std)]
    for own, theirs in ((critics, stock.critic), (targets, stock.critic_target)):
        pairs += [(own[i], k, slice(None), theirs.q_networks[k][2 * i]) for i in range(3) for k in range(2)]
    for own, member, part, theirs in pairs:
        theirs.load_state_dict({"weight": own.weight[member, :, part].T, "bias": own.bias[member, 0, part]})
    batch, noise = ours._batch(draw := ours.replay_buffer.draw(8, 1)), torch.randn(8, 1)
    monkeypatch.setattr(torch, "randn_like", lambda like: noise[None])
    monkeypatch.setattr("torch.distributions.normal._standard_normal", lambda *_, **__: noise)
    stock.set_logger(Logger(None, []))
    stock.replay_buffer.add(np.zeros(3), np.zeros(3), np.zeros(1), 0, 0, [{}])
    sample = stock.replay_buffer.sample(8)._replace(
        observations=batch.rows,
        actions=batch.actions,
        next_observations=batch.next_rows,
        rewards=batch.returns[:, None],
    )
    monkeypatch.setattr(stock.replay_buffer, "sample", lambda *_, **__: sample)
    for _ in range(3):
        ours.update(batch, draw)
        stock.train(1)
    for own, member, part, theirs in pairs:
        torch.testing.assert_close(own.weight[member, :, part].T, theirs.weight, atol=2e-4, rtol=0)
    assert ours.policy.log_alpha.item() == pytest.approx(stock.log_ent_coef.item(), abs=1e-5)


@pytest.mark.parametrize(("algorithm", "env"), [(SunriseSAC, "Pendulum-v1"), (SunriseRainbow, "CartPole-v1")])
def test_a_member_learns_nothing_from_what_its_mask_hides(algorithm, env):
    model = algorithm("MlpPolicy", env, **TINY).learn(10)
    before = [parameter.clone() for parameter in model.policy.parameters()]
    model.replay_buffer.columns["mask"][:99] = [True, False, True]
    model.train(2, 8)
    for old, new in zip(before, model.policy.parameters(), strict=True):
        assert (old != new).flatten(1).any(1).view(-1, 3).any(0).tolist() == [True, False, True]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 6), st.integers(1, 100), st.floats(0, 1), st.integers(0, 99))
def test_a_members_own_transitions_give_the_whole_batchs_loss(members, batch, beta, seed):
    losses, draws = torch.rand(2, members, batch, generator=torch.Generator().manual_seed(seed))
    masks = (draws < beta).float()
    own = own_transitions(masks)
    assert own.shape[1] <= masks.sum(1).max() + 16
    torch.testing.assert_close(masked_mean(losses.gather(1, own), masks.gather(1, own)), masked_mean(losses, masks))


def test_skipping_hidden_transitions_leaves_the_critics_gradient_as_it_is(monkeypatch):
    def gradients():
        model = SunriseSAC("MlpPolicy", "Pendulum-v1", width=8, learning_starts=50, float32=True, seed=0).learn(50)
        model.train(1, 128)
        return [parameter.grad for parameter in model.policy.critic.parameters()]

    skipping = gradients()
    monkeypatch.setattr("dne_toolkit.sunrise.sac.own_transitions", lambda masks: torch.arange(128).expand_as(masks))
    torch.testing.assert_close(skipping, gradients())


def test_the_batched_layers_compute_what_torchs_do():
    layout = Layout.of(Box(0, 255, (2, 75, 75), np.uint8))
    layer, rows = (
        Convolutions(3, layout.images[0][0], layout.leaves[0], layout, 1),
        torch.randint(256, (4, layout.size)),
    )
    first, second = layer.first, layer.second
    x = torch.conv2d(rows.view(4, 2, 75, 75) / 255, first.weight[1].T.reshape(32, 2, 5, 5), first.bias[1, 0], 5).relu()
    x = torch.conv2d(x, second.weight[1].view(5, 5, 32, 64).permute(3, 2, 0, 1), second.bias[1, 0], 5).relu()
    torch.testing.assert_close(layer(rows)[1], x.movedim(1, 3).flatten(1))
    moved = shifted(torch.arange(layout.size).expand(9, -1), layout, 1, 4).view(9, 2, 75, 75)
    assert (moved[:, :, 30:40, 30:40].diff() == 1).all() and len(moved[:, 0, 30, 30].unique()) > 1

    noisy, x = NoisyLinear(2, 4, 3, sigma=0.5), torch.randn(2, 5, 4)
    torch.manual_seed(0)
    noise = torch.randn(2, 1, 7)
    before, after = (noise.sign() * noise.abs().sqrt()).split([4, 3], 2)
    expected = x @ (noisy.weight + noisy.weight_sigma * before.mT * after) + noisy.bias + noisy.bias_sigma * after
    torch.manual_seed(0)
    torch.testing.assert_close(noisy(x), expected)


@pytest.mark.parametrize("outputs", [1, 5])
@pytest.mark.parametrize("given", [1, 3])
def test_each_member_multiplies_by_its_own_weights(given, outputs):
    torch.manual_seed(0)
    layer, x = Linear(3, 4, outputs), torch.randn(given, 20, 4)
    torch.testing.assert_close(layer(x), x @ layer.weight + layer.bias)


def test_large_values_keep_their_digits_in_bfloat16():
    layer, x = Linear(2, 64, 1, last=True), torch.rand(2, 32, 64).mul(150).bfloat16()
    layer.weight.data, layer.dtype = layer.weight.data.abs().bfloat16().float(), torch.bfloat16
    torch.testing.assert_close(layer(x), x.float() @ layer.weight + layer.bias, atol=0.02, rtol=0)


@pytest.mark.parametrize("observations", [Box(-1, 1, (3,)), PICTURE, Dict(a=Discrete(3), b=PICTURE, c=Box(0, 1, (2,)))])
@pytest.mark.parametrize(
    ("algorithm", "actions"), [(SunriseSAC, Box(2, 5, (2,))), (SunriseRainbow, Discrete(3, start=4))]
)
def test_it_learns_saves_and_loads_as_sb3_does(algorithm, actions, observations):
    env = make_vec_env(lambda: Noise(observations, actions), 2)
    model = algorithm("MultiInputPolicy", env, **TINY).learn(24)
    assert model._n_updates == 14 and "train/backup_weight" in model.logger.name_to_value
    model.save("model")
    model.save_replay_buffer("replay")
    loaded, observation = algorithm.load("model", env), env.reset()
    assert np.array_equal(*(m.predict(observation, deterministic=True)[0] for m in (model, loaded)))
    torch.testing.assert_close(loaded.target.state_dict(), model.target.state_dict())
    loaded.load_replay_buffer("replay")
    assert loaded.learn(4, reset_num_timesteps=False)._n_updates == 18
    assert actions.contains(algorithm.load("model").predict(observations.sample())[0])


def test_both_learn_a_small_task():
    class Aim(Noise):
        def step(self, action):
            return np.zeros(1, np.float32), -abs(action[0] - 0.5), True, False, {}

    quick = {"members": 2, "width": 16, "batch_size": 32, "learning_starts": 100, "learning_rate": 0.01, "seed": 0}
    quick["float32"] = True  # the same arithmetic on every CPU
    rainbow = SunriseRainbow("MlpPolicy", Corridor(4), n_steps=3, gamma=0.8, target_update_interval=20, **quick)
    assert evaluate_policy(rainbow.learn(400), rainbow.env, 2, return_episode_rewards=True) == ([1, 1], [3, 3])
    sac = SunriseSAC("MlpPolicy", Aim(Box(0, 0.01, (1,)), Box(-1, 1, (1,))), **quick).learn(500)
    assert sac.predict(np.zeros(1), deterministic=True)[0][0] == pytest.approx(0.5, abs=0.15)


def test_the_bonus_is_that_of_the_moment_of_sampling():
    class Dial(Spy):
        level = 1.0

        def score(self, batch):
            return self.level * (1.0 + batch.obs[:, 0])

    env = DivideAndExplore(Corridor(99), Dial, alpha=0.5, mask=False, standardise=False)
    model = SunriseRainbow("MlpPolicy", env, n_steps=1, **TINY).learn(10)
    Dial.level = 0.25
    batch = model._batch(model.replay_buffer.draw(20, 1))
    assert batch.returns.tolist() == (0.125 * (1 + batch.rows[:, 0])).tolist()


@pytest.mark.parametrize(
    ("learner", "env", "options"),
    [
        ("sunrise-sac", "Pendulum-v1", {}),
        ("sunrise-sac", "Pendulum-v1", {"backend": "rnd", "episodic": "e3b", "agents": 2}),
        ("sunrise-rainbow", "CartPole-v1", {"backend": "count", "agents": 2}),
        ("sunrise-rainbow", "MiniGrid-Empty-5x5-v0", {"backend": "parts"}),
    ],
)
def test_a_run_trains_loads_and_resumes_with_its_replay(learner, env, options):
    few = {"learner": TINY | {"name": learner, "learning_starts": 100}, "eval": {"episodes": 2}}
    agents = options.get("agents", 1)
    assert (
        train(env, steps=150 * agents, out="run", reward={"update_every": 32}, **few, **options).best_return is not None
    )
    run = RunDirectory.open("run")
    assert (run.settings()["backend"]["name"], run.settings()["agents"]) == (options.get("backend", "none"), agents)
    assert resume("run", steps=170 * agents).total_steps == 170 * agents
    state = run.read_stored("checkpoints", 0)
    assert (state["replay_buffer/priorities"] > 0).sum() == 170 and state["numbers/_n_updates"] == 70
    assert gym.make(env).action_space.contains(load("run").predict(gym.make(env).reset()[0])[0])
    assert len(evaluate("run", 2).returns) == 2


@pytest.mark.parametrize(
    ("learner", "env", "other"),
    [("sunrise-sac", "CartPole-v1", "sunrise-rainbow"), ("sunrise-rainbow", "Pendulum-v1", "sunrise-sac")],
)
def test_a_learner_that_does_not_fit_names_one_that_does(learner, env, other, tmp_path):
    with pytest.raises(DneError, match=f"Use {other}"):
        train(env, learner=learner, out="run")
    assert not (tmp_path / "run").exists()
