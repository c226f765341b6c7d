"""The wrappers inside SB3's own algorithms."""

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize
from toys import Corridor, Noise, Strict

from dne_toolkit import DivideAndExplore, DneError, VecDivideAndExplore, rescoring

OFF_POLICY = {"learning_starts": 50, "buffer_size": 500, "train_freq": 16}
WRAPS = {
    "single": lambda task, **options: DivideAndExplore(gym.make(task), **options),
    "single-monitored": lambda task, **options: DivideAndExplore(Monitor(gym.make(task)), **options),
    "vec": lambda task, **options: VecDivideAndExplore(DummyVecEnv([lambda: gym.make(task)] * 2), **options),
    "vec-monitored": lambda task, **options: VecDivideAndExplore(make_vec_env(task, 2), **options),
}


@pytest.mark.parametrize("wrap", ["single", "vec"])
@pytest.mark.parametrize(
    ("algorithm", "policy", "task", "arguments"),
    [
        (PPO, "MlpPolicy", "CartPole-v1", {"n_steps": 64, "n_epochs": 1}),
        (A2C, "MlpPolicy", "CartPole-v1", {}),
        (DQN, "MlpPolicy", "CartPole-v1", OFF_POLICY),
        (SAC, "MlpPolicy", "Pendulum-v1", OFF_POLICY),
        (RecurrentPPO, "MlpLstmPolicy", "CartPole-v1", {"n_steps": 128, "n_epochs": 1}),
    ],
)
def test_algorithms_train_in_the_wrapper(algorithm, policy, task, arguments, wrap):
    env = WRAPS[wrap](task, backend="icm", update_every=64)
    model = algorithm(policy, env, seed=0, **arguments).learn(256)
    assert env.engine.steps == model.num_timesteps
    assert env.metrics["bonus/size"] > 0


@pytest.mark.parametrize("wrap", WRAPS)
def test_logs_and_evaluation_report_the_envs_own_reward(wrap):
    env = WRAPS[wrap]("CartPole-v1", backend="rnd", alpha=10)
    model = PPO("MlpPolicy", env, n_steps=128, n_epochs=1, seed=0).learn(128)
    assert model.ep_info_buffer and all(episode["r"] == episode["l"] for episode in model.ep_info_buffer)
    returns, lengths = evaluate_policy(model, env, 3, return_episode_rewards=True)
    assert returns == pytest.approx(lengths)


@pytest.mark.parametrize(
    "make",
    [
        lambda: DivideAndExplore(Strict()),
        lambda: VecDivideAndExplore(SubprocVecEnv([Strict] * 2, start_method="fork")),
        lambda: SubprocVecEnv([lambda: DivideAndExplore(Strict())] * 2, start_method="fork"),
    ],
)
def test_action_masks_survive_wrappers_and_subprocesses(make):
    env = make()
    model = MaskablePPO("MlpPolicy", env, n_steps=64, n_epochs=1).learn(64)
    env.close()
    assert set(model.rollout_buffer.actions.ravel()) == {0, 1}


def test_minigrid_is_recognised_in_subprocesses_whose_wrappers_do_not_pickle():
    def make():
        env = gym.make("minigrid:MiniGrid-Empty-5x5-v0")
        return gym.wrappers.TransformObservation(env, lambda obs: obs["image"], env.observation_space["image"])

    env = VecDivideAndExplore(SubprocVecEnv([make], start_method="fork"))
    env.close()
    assert env.engine.view.layout.codes == slice(0, 147)


def test_replay_pays_todays_bonus_and_not_the_stored_one():
    env = DivideAndExplore(
        Corridor(3), "count", alpha=1, standardise=False, relative=False, decay="none", update_every=10
    )
    model = DQN("MlpPolicy", env, learning_starts=10**6, seed=0, **rescoring(env)).learn(200)
    buffer = model.replay_buffer
    visits = np.bincount(buffer.next_observations[:200].ravel())
    batch = buffer.sample(64)
    reached = batch.next_observations.numpy().ravel().astype(int)
    assert batch.rewards.numpy().ravel() == pytest.approx((reached == 2) + 1 / np.sqrt(visits[reached] + 1))


def test_rescoring_works_with_sac_normalisation_dicts_and_images():
    env = VecDivideAndExplore(make_vec_env("Pendulum-v1", 2), "icm")
    SAC("MlpPolicy", VecNormalize(env), **OFF_POLICY, **rescoring(env)).learn(128)
    picture = gym.spaces.Box(0, 255, (36, 40, 3), np.uint8)
    env = DivideAndExplore(Noise(gym.spaces.Dict(picture=picture), gym.spaces.Discrete(2)), "rnd", mask=False)
    model = DQN("MultiInputPolicy", env, buffer_size=9, **rescoring(env))
    model.learn(4)
    stored = model.replay_buffer.sample(50).rewards.numpy().ravel()
    paid = [1 + env.engine._weigh(scores.lifelong, env.engine._lifelong)[0] for scores in env.engine._scores]
    assert all(np.isclose(reward, paid, rtol=0, atol=1e-6).any() for reward in stored)


def test_a_loaded_model_is_told_to_take_the_live_wrapper():
    env = DivideAndExplore(Corridor(), "count")
    DQN("MlpPolicy", env, **OFF_POLICY, **rescoring(env)).learn(64).save("model")
    with pytest.raises(DneError, match=r"rescoring\(env\) to load"):
        DQN.load("model", env).learn(64)
    assert DQN.load("model", env, **rescoring(env)).learn(64).num_timesteps == 64


def test_an_episodic_backend_cannot_rescore():
    with pytest.raises(DneError, match="episodic"):
        rescoring(DivideAndExplore(Corridor(), "e3b"))
