"""Whole training runs: the toolkit through each interface, and its peers."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from peer import Bonus
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecFrameStack, VecTransposeImage
from tasks import TASKS, Timed, make_env, make_venv
from torch import nn

from dne_toolkit import DivideAndExplore, VecDivideAndExplore, VectorDivideAndExplore, train
from dne_toolkit.encoding.layout import Layout
from dne_toolkit.envs.stock import StockPool
from dne_toolkit.nets.encoder import Encoder
from dne_toolkit.runs.metrics import read_events

ROLLOUT, BATCH, EPOCHS = 2048, 512, 4
# RLeXplore's networks for flat observations: 256 hidden units, 128 features, one pass in batches of 256.
LIKE_PEER = {"width": 256, "depth": 1, "features": 128, "passes": 1.0, "batch_size": 256}


class Meter(BaseCallback):
    """Steps/s over whole rollouts and their updates, after a first one that warms up."""

    def __init__(self, seconds, out=None):
        super().__init__()
        self.seconds, self.out, self.marks, self.result = seconds, out, [], None

    def _on_rollout_start(self):
        self.marks.append((time.perf_counter(), self.model.num_timesteps, Timed.seconds))
        if len(self.marks) > 2:
            seconds, steps, in_env = np.subtract(self.marks[-1], self.marks[1])
            if seconds >= self.seconds:
                self.result = {"steps_per_second": steps / seconds, "env_share": in_env / seconds}
                if self.out:
                    Path(self.out).write_text(json.dumps(self.result))

    def _on_step(self):
        return self.result is None


class SameNetwork(BaseFeaturesExtractor):
    """The toolkit's default policy network, for stock PPO."""

    def __init__(self, space):
        super().__init__(space, 128)
        self.encoder = Encoder(Layout.of(space))

    def forward(self, observations):
        return self.encoder(observations.flatten(1))


def stock_ppo(venv, **options):
    policy = {"features_extractor_class": SameNetwork, "net_arch": [], "activation_fn": nn.ReLU}
    sizes = {"n_steps": ROLLOUT // venv.num_envs, "batch_size": BATCH, "n_epochs": EPOCHS}
    return PPO("MlpPolicy", venv, policy_kwargs=policy, seed=0, device="cpu", **sizes | options)


def backend_like_peer(backend):
    return backend if backend == "count" else {"name": backend, **LIKE_PEER}


def from_gym_vector(task, envs, backend):
    """SB3 cannot train on a Gymnasium vector env, so this is the thinnest bridge to one."""
    from gymnasium.vector import AutoresetMode, SyncVectorEnv

    from dne_toolkit.envs.batch import BatchEnv

    pool = SyncVectorEnv([lambda: make_env(task)] * envs, autoreset_mode=AutoresetMode.SAME_STEP)
    env = VectorDivideAndExplore(pool, backend)

    class Bridge(BatchEnv):
        def reset(self):
            return env.reset(seed=0)[0]

        def step_wait(self):
            observations, rewards, terminated, truncated, _ = env.step(self._actions)
            return observations, rewards, terminated | truncated, [{} for _ in range(envs)]

    venv = Bridge(env, envs, pool.single_observation_space, pool.single_action_space)
    return VecTransposeImage(VecFrameStack(venv, 4)) if task.startswith("Vizdoom") else venv


def script(task, envs, backend, through, duration):
    """Stock PPO in a user's script: alone, with the peer's callback, or inside one of the wrappers."""
    task, ours = TASKS[task], backend and backend_like_peer(backend)
    if through == "VectorDivideAndExplore":
        venv = from_gym_vector(task, envs, ours)
    else:
        wraps = {
            "DivideAndExplore": {"wrap_one": lambda env: DivideAndExplore(env, ours)},
            "VecDivideAndExplore": {"wrap_all": lambda venv: VecDivideAndExplore(venv, ours)},
        }
        venv = make_venv(task, envs, **wraps.get(through, {}))
    meter = Meter(duration)
    stock_ppo(venv).learn(10**9, [meter, *([Bonus(backend, venv)] if through == "peer" else [])])
    venv.close()
    return meter.result


def like_for_like(task, envs, backend, duration):
    """`train` with one agent on the stock env, with the peer's sizes and none of the recipe's extras."""
    plain_step = StockPool.step

    def timed_step(*arguments):
        began = time.perf_counter()
        outcome = plain_step(*arguments)
        Timed.seconds += time.perf_counter() - began
        return outcome

    StockPool.step = timed_step  # the agent is a fork of this process
    learner = {"envs": envs, "n_steps": ROLLOUT // envs, "batch_size": BATCH, "n_epochs": EPOCHS, "width": 128}
    with tempfile.TemporaryDirectory() as out:
        train(
            {"id": TASKS[task], "fast": False}, backend=backend_like_peer(backend), agents=1, steps="1G",
            learner=learner | {"shared": True, "imitation": 0, "recall": False},
            team={"threads": 1}, eval={"max_steps": 1, "episodes": 1},
            callback=Meter(duration, f"{out}/speed.json"), out=f"{out}/run",
        )  # fmt: skip
        return json.loads(Path(out, "speed.json").read_text())


def command(task, backend, steps="3M", seed=0, target=None):
    """`dne run`: the team's steps/s once started, the clock, and the time to its first rollout."""
    words = ["--env", task, "--backend", backend, "--agents", "2", "--steps", steps, "--seed", str(seed)]
    words += ["--target-return", str(target)] if target else ["--set", "eval.max_steps=1"]
    with tempfile.TemporaryDirectory() as out:
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "dne_toolkit", "run", "--out", out, *words], check=True, capture_output=True
        )
        seconds = time.perf_counter() - began
        progress = [event for event in read_events(Path(out)) if event["type"] == "progress"]
        summary = json.loads(Path(out, "summary.json").read_text())
    speed = sum({event["agent"]: event["metrics"]["steps_per_second"] for event in progress}.values())
    return {
        "steps_per_second": speed,
        "seconds": seconds,
        "first_rollout": progress[0]["seconds"],
        "solved": summary["solved"],
    }


class UntilSolved(BaseCallback):
    """Stops when the last 100 training episodes reach the target: a looser test than the toolkit's own."""

    def __init__(self, target, deadline):
        super().__init__()
        self.target, self.deadline, self.recent = target, deadline, 0.0

    def _on_rollout_end(self):
        self.recent = float(np.mean([episode["r"] for episode in self.model.ep_info_buffer] or [0]))

    def _on_step(self):
        return self.recent < self.target and time.perf_counter() < self.deadline


def peer_defaults(task, backend, target, cap, seed, beta):
    """Stock PPO with the settings that SB3 Zoo has for MiniGrid, and RLeXplore's bonus at the weight `beta`."""
    began = time.perf_counter()
    venv, until = make_venv(task, 8, seed), UntilSolved(target, time.perf_counter() + cap)
    model = PPO("MlpPolicy", venv, n_steps=128, batch_size=64, n_epochs=10, learning_rate=2.5e-4, seed=seed)
    model.learn(10**9, [until, *([Bonus(backend, venv, beta=beta)] if backend else [])])
    seconds = time.perf_counter() - began
    return {
        "seconds": seconds,
        "steps_per_second": model.num_timesteps / seconds,
        "return": until.recent,
        "solved": until.recent >= target,
    }
