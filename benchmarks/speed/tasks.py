"""The envs of the speed benchmark, as a user of SB3 would make them."""

import time

import gymnasium as gym
import numpy as np
from minigrid.wrappers import ImgObsWrapper
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecEnvWrapper, VecFrameStack, VecTransposeImage

from dne_toolkit.runs.plan import make_source

TASKS = {"minigrid": "MiniGrid-KeyCorridorS3R3-v0", "vector": "MountainCar-v0", "doom": "VizdoomMyWayHome-v1"}


def make_env(task, flat=True):
    """RLeXplore takes neither a Dict nor a 7x7 image under its default network, so `flat` flattens the view."""
    if task.startswith("MiniGrid"):
        env = gym.make(task)
        if not flat:
            return env
        space = gym.spaces.Box(0, 10, (147,), np.float32)
        return gym.wrappers.TransformObservation(ImgObsWrapper(env), lambda o: o.ravel().astype(np.float32), space)
    if task.startswith("Vizdoom"):  # the same cheap frames on both sides
        source = make_source({"id": task})[0]
        space = gym.spaces.Box(0, 255, (42, 42, 1), np.uint8)
        return gym.wrappers.TransformObservation(source.make(), lambda o: source.adapter.observe(o)[..., None], space)
    return gym.make(task)


class Timed(VecEnvWrapper):
    """Adds up the time spent in the envs."""

    seconds = 0.0

    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        began = time.perf_counter()
        outcome = self.venv.step_wait()
        Timed.seconds += time.perf_counter() - began
        return outcome


def make_venv(task, envs, seed=0, wrap_one=lambda env: env, wrap_all=lambda venv: venv):
    venv = wrap_all(Timed(make_vec_env(lambda: wrap_one(make_env(task)), envs, seed)))
    return VecTransposeImage(VecFrameStack(venv, 4)) if task.startswith("Vizdoom") else venv
