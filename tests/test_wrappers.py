import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from stable_baselines3.common import env_checker
from stable_baselines3.common.vec_env import DummyVecEnv
from toys import Corridor, Noise, Spy

from dne_toolkit import Board, DivideAndExplore, DneError, VecDivideAndExplore, VectorDivideAndExplore
from dne_toolkit.testing import SPACES

RIGHT = 1
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def shown(wrapper, env=0):
    """(first, obs, next_obs) of each step that the backend saw from one env."""
    return [(step[1], step[2], step[4]) for step in wrapper.engine.novelty.own.backend.steps if step[0] == env]


def bonuses(env, steps, seed=0):
    env.action_space.seed(seed)
    env.reset(seed=seed)
    paid = []
    for _ in range(steps):
        _, reward, terminated, truncated, info = env.step(env.action_space.sample())
        assert reward == pytest.approx(
            env.engine.extrinsic_weight * info["extrinsic_reward"] + info["intrinsic_reward"]
        )
        paid.append(info["intrinsic_reward"])
        if terminated or truncated:
            env.reset()
    return np.array(paid)


@pytest.mark.parametrize("backend", ["count", "icm", "rnd", "none"])
@pytest.mark.parametrize("task", ["MountainCar-v0", "Pendulum-v1"])
def test_env_checkers_pass(task, backend):
    check_env(DivideAndExplore(gym.make(task), backend), skip_render_check=True)
    env_checker.check_env(DivideAndExplore(gym.make(task), backend))


@pytest.mark.parametrize("kind", SPACES)
def test_every_space_works_in_all_three_wrappers(kind):
    def make():
        return Noise(*SPACES[kind])

    assert np.abs(bonuses(DivideAndExplore(make(), "icm", update_every=8), 20)).sum() > 0
    vector = VectorDivideAndExplore(SyncVectorEnv([make] * 2), "icm", update_every=8)
    vector.reset(seed=0)
    assert sum(abs(vector.step(vector.action_space.sample())[4]["intrinsic_reward"]).sum() for _ in range(20)) > 0
    if kind != "nested":  # which SB3's own vector envs refuse
        venv = VecDivideAndExplore(DummyVecEnv([make] * 2), "icm", update_every=8)
        venv.reset()
        steps = [venv.step(np.array([venv.action_space.sample()] * 2)) for _ in range(20)]
        assert sum(abs(infos[0]["intrinsic_reward"]) for *_, infos in steps) > 0


def test_the_first_steps_of_a_continuous_env_earn_a_bonus():
    assert bonuses(DivideAndExplore(gym.make("MountainCar-v0"), "count"), 20).all()


def test_bins_wait_for_the_envs_to_move():
    env = VectorDivideAndExplore(gym.make_vec("MountainCar-v0", 128), "count")
    env.reset(seed=0)
    updated = [env.step(env.action_space.sample()) and bool(env.metrics) for _ in range(32)]
    assert updated == [False] * 31 + [True]


def test_minigrid_works_as_it_comes():
    env = DivideAndExplore(gym.make("minigrid:MiniGrid-DoorKey-5x5-v0"), "rnd", update_every=32)
    assert bonuses(env, 100).std() > 0
    assert env.engine.view.layout.codes == slice(0, 147)


TWO_EPISODES = [(True, 0, 1), (False, 1, 2)] * 2


@pytest.mark.parametrize("mode", AutoresetMode)
def test_episodes_end_in_their_terminal_observation_under_every_autoreset(mode):
    pool = SyncVectorEnv([lambda: Corridor(3), lambda: Corridor(3, limit=99)], autoreset_mode=mode)
    env = VectorDivideAndExplore(pool, Spy, mask=False)
    env.reset()
    for _ in range(5 if mode is AutoresetMode.NEXT_STEP else 4):
        _, rewards, terminated, _, infos = env.step(np.array([RIGHT, 2]))
        assert rewards == pytest.approx(infos["extrinsic_reward"] + infos["intrinsic_reward"])
        if mode is AutoresetMode.DISABLED and terminated.any():
            env.reset(options={"reset_mask": terminated})
    assert shown(env) == TWO_EPISODES
    assert [first for first, *_ in shown(env, 1)][:4] == [True, False, False, False]


def test_the_step_that_only_resets_earns_nothing():
    env = VectorDivideAndExplore(SyncVectorEnv([lambda: Corridor(2)]), "count")
    env.reset()
    assert [env.step(np.array([RIGHT]))[1][0] > 0 for _ in range(4)] == [True, False, True, False]


def test_sb3s_terminal_observation_is_used():
    env = VecDivideAndExplore(DummyVecEnv([lambda: Corridor(3)]), Spy)
    env.reset()
    infos = [env.step(np.array([RIGHT]))[3][0] for _ in range(4)]
    assert shown(env) == TWO_EPISODES
    assert infos[-1]["episode"]["r"] == 1


def test_settling_a_rollout_scores_the_same_steps():
    env = VecDivideAndExplore(
        DummyVecEnv([lambda: Corridor(3)] * 2),
        Spy,
        deferred=True,
        standardise=False,
        alpha=2,
        relative=False,
        decay="none",
    )
    env.reset()
    assert [env.step(np.array([RIGHT, 2]))[1].tolist() for _ in range(4)] == [[0, 0], [1, 0]] * 2
    assert env.engine.settle().tolist() == [[2, 0]] * 4
    assert shown(env)[:4] == TWO_EPISODES


def test_an_env_that_reuses_its_observation_array_is_read_correctly():
    class InPlace(gym.ObservationWrapper):
        observation_space, array = gym.spaces.Box(0, 9, (1,), np.uint8), np.zeros(1, np.uint8)

        def observation(self, position):
            self.array[0] = position
            return self.array

    env = DivideAndExplore(InPlace(Corridor(3)), Spy)
    env.reset()
    env.step(RIGHT)
    assert shown(env) == [(True, 0, 1)]


def test_a_frozen_wrapper_pays_and_learns_nothing():
    env = DivideAndExplore(Corridor(), "count", update_every=8, extrinsic_weight=0)
    bonuses(env, 50)
    state = pickle.dumps(env.engine.state())
    env.frozen = True
    assert not bonuses(env, 50).any() and env.engine.extrinsic_weight == 1
    assert pickle.dumps(env.engine.state()) == state
    env.frozen = False
    assert bonuses(env, 50).any()


def test_training_on_the_bonus_alone():
    env = DivideAndExplore(gym.make("CartPole-v1"), "count", extrinsic_weight=0)
    env.reset(seed=0)
    _, reward, _, _, info = env.step(0)
    assert reward == info["intrinsic_reward"] and info["extrinsic_reward"] == 1


@pytest.mark.parametrize("backend", ["count", "rnd", "icm", "ride"])
def test_state_survives_saving_and_pickling(backend):
    def make(seed):
        return DivideAndExplore(gym.make("MountainCar-v0"), backend, update_every=100, seed=seed)

    env, loaded = make(0), make(1)
    bonuses(env, 400)
    env.save("state/bonus.safetensors")
    loaded.load("state/bonus.safetensors")
    unpickled = pickle.loads(pickle.dumps(env))
    expected = bonuses(env, 90, seed=1)
    assert bonuses(loaded, 90, seed=1) == pytest.approx(expected)
    assert bonuses(unpickled, 90, seed=1) == pytest.approx(expected)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda board: VectorDivideAndExplore(SyncVectorEnv([Corridor] * 2), board=board, update_every=2),
        lambda board: VecDivideAndExplore(DummyVecEnv([Corridor] * 2), board=board, update_every=2),
    ],
)
def test_vector_wrappers_pickle_and_leave_the_board_behind(wrap):
    with Board() as board:
        env = wrap(board)
    env.reset()
    env.step(np.array([RIGHT, RIGHT]))
    copy = pickle.loads(pickle.dumps(env))
    if isinstance(copy, VecDivideAndExplore):
        copy.set_venv(env.venv)
    copy.step(np.array([RIGHT, RIGHT]))
    assert (copy.engine.steps, copy.metrics["backend/states"], copy.engine.seat) == (4, 2, None)
    env.close()
    assert not board.directory.exists()


def test_loading_the_wrong_state_is_refused(tmp_path):
    DivideAndExplore(Corridor(), "count").save("saved")
    with pytest.raises(DneError, match=r"holds count.*has rnd"):
        DivideAndExplore(Corridor(), "rnd").load("saved")
    (tmp_path / "junk").write_text("junk")
    with pytest.raises(DneError, match="not a wrapper's saved state"):
        DivideAndExplore(Corridor(), "rnd").load("junk")


def test_keys_choose_what_novelty_sees():
    def make(**options):
        return DivideAndExplore(Noise(*SPACES["nested"]), "count", **options)

    env = make(keys=["parts.0"], update_every=50)
    bonuses(env, 50)
    assert env.metrics["backend/states"] == 3
    with pytest.raises(DneError, match=r"Did you mean 'screen'"):
        make(keys="scren")


def test_features_may_be_a_function_or_an_encoder():
    env = DivideAndExplore(gym.make("CartPole-v1"), "count", features=lambda obs: int(obs[2] > 0), update_every=99)
    bonuses(env, 99)
    assert env.metrics["backend/states"] == 2
    encoded = DivideAndExplore(gym.make("CartPole-v1"), "rnd", features=torch.nn.Linear(4, 2), update_every=9)
    assert bonuses(encoded, 30).std() > 0 and encoded.engine.view.layout.size == 2


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda env: gym.wrappers.TransformObservation(env, lambda o: o * np.nan, None), "observation from the env"),
        (lambda env: gym.wrappers.TransformReward(env, lambda _: np.inf), "reward from the env"),
    ],
)
def test_a_nan_is_named_and_never_learnt(spoil, message):
    env = DivideAndExplore(spoil(gym.make("CartPole-v1")), "rnd", update_every=1)
    with pytest.raises(DneError, match=message):
        bonuses(env, 1)
    assert env.engine.steps == 0


def test_a_nan_from_a_backend_is_named_and_never_published():
    with Board() as board:
        env = DivideAndExplore(gym.make("CartPole-v1"), "rnd", board=board)
        next(env.engine.novelty.own.backend.net.parameters()).data[:] = np.nan
        for attempt in (lambda: bonuses(env, 1), env.engine.sync):
            with pytest.raises(DneError, match="backend 'rnd'"):
                attempt()
        assert not board.watch().read("novelty", 0)


def test_size_share_and_losses_are_reported():
    env = DivideAndExplore(gym.make("CartPole-v1"), "icm", update_every=50)
    with torch.no_grad():
        bonuses(env, 100)
    metrics = env.metrics
    assert metrics["bonus/share"] == pytest.approx(metrics["bonus/size"] / (metrics["bonus/size"] + 1))
    assert metrics["backend/forward_loss"] > 0 and metrics["backend/inverse_loss"] > 0


def test_no_gradient_step_is_taken_for_each_env_step():
    env = DivideAndExplore(gym.make("CartPole-v1"), "rnd")
    bonuses(env, 1100)
    assert env.engine.novelty.own.backend._optimiser.state_dict()["state"][0]["step"] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "cuont"}, "Did you mean 'count'"),
        ({"alhpa": 1}, "Did you mean 'alpha'"),
        ({"phi": 2}, "phi should be less than 1, got 2"),
        ({"backend": {"name": "rnd", "widht": 3}}, "Did you mean 'backend.width'"),
        ({"episodic": "rnd"}, "lifelong"),
        ({"backend": dict}, "subclass of dne_toolkit.Backend"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(DneError, match=message):
        DivideAndExplore(Corridor(), **options)
