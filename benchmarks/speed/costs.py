"""The toolkit's own costs: a wrapper's step, board traffic, team size, memory and start-up."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
from stable_baselines3.common.callbacks import BaseCallback
from tasks import TASKS, make_env
from torch.profiler import ProfilerActivity, profile

from dne_toolkit import DivideAndExplore, train
from dne_toolkit.envs.batch import BatchEnv
from dne_toolkit.reward.novelty import TeamNovelty
from dne_toolkit.team import member, sharing

TASK = "MiniGrid-KeyCorridorS4R3-v0"


class Recording(gym.Wrapper):
    """Plays back recorded steps, so that the env's own time and noise are gone."""

    def __init__(self, env, steps):
        super().__init__(env)
        self.first, self.steps = env.reset(seed=0), []
        for _ in range(steps):
            self.steps.append((action := env.action_space.sample(), outcome := env.step(action))[1])
            if outcome[2] or outcome[3]:
                env.reset()
        self.action, self.at = action, 0

    def reset(self, **_):
        return self.first

    def step(self, action):
        self.at += 1
        return self.steps[self.at % len(self.steps)]


def wrapper_step(task, backend):
    """Microseconds that the single-env wrapper adds to a step, its updates included."""

    def microseconds(env):
        env.reset()
        began = time.process_time()
        for _ in range(10_240):
            if any(env.step(bare.action)[2:4]):
                env.reset()
        return (time.process_time() - began) / 10_240 * 1e6

    bare = Recording(make_env(TASKS[task], flat=False), 5000)
    wrapped = DivideAndExplore(bare, backend)
    microseconds(wrapped)
    return {"microseconds": microseconds(wrapped) - microseconds(bare)}


class Stopwatch:
    """Adds up the CPU time of some methods. Agents are forks, so each has its own."""

    def __init__(self, *methods):
        self.seconds = 0.0
        for owner, name in methods:
            setattr(owner, name, self._timed(getattr(owner, name)))

    def _timed(self, method):
        def timed(*args, **kwargs):
            began = time.process_time()
            try:
                return method(*args, **kwargs)
            finally:
                self.seconds += time.process_time() - began

        return timed


def probe(start, finish, warm_up, rollouts, prepare=lambda engine: None, **settings):
    """The mean over a team's agents of `finish(start(), steps)`, taken `rollouts` apart."""
    with tempfile.TemporaryDirectory() as out:

        class Probe(BaseCallback):
            seen = 0

            def _on_training_start(self):
                prepare(self.training_env.engine)

            def _on_rollout_start(self):
                if self.seen == warm_up:
                    self.mark, self.steps = start(), self.model.num_timesteps
                if self.seen == warm_up + rollouts:
                    result = finish(self.mark, self.model.num_timesteps - self.steps)
                    Path(out, f"{psutil.Process().pid}.json").write_text(json.dumps(result))
                self.seen += 1

            def _on_step(self):
                return self.seen <= warm_up + rollouts

        options = {"env": TASK, "steps": "1G", "eval": {"max_steps": 1, "episodes": 1}} | settings
        train(out=f"{out}/run", callback=Probe(), **options)
        results = [json.loads(path.read_text()) for path in Path(out).glob("*.json")]
    return {key: float(np.mean([result[key] for result in results])) for key in results[0]}


def board_share(backend, states=0, rollouts=60):
    """All traffic of a default 2-agent team: novelty, merged updates, wins and reports."""
    novelty = Stopwatch((TeamNovelty, "sync"))
    rest = Stopwatch((sharing.MergedUpdates, "exchange"), (sharing.SharedWins, "exchange"), (member.Reporter, "report"))
    memory = {}

    def prepare(engine):
        memory["before"] = psutil.Process().memory_info().rss
        rng = np.random.default_rng(engine.seat.slot)
        for _ in range(states // 100_000):
            engine.novelty.own.backend.table.visit(rng.integers(1, 2**64, 100_000, dtype=np.uint64))
        engine.sync()
        while not engine.novelty.peers:
            engine.sync(publish=False)
        engine.novelty._rested = 0  # or the pause after this one-off copy would cover the measurement
        memory["parameters"] = sum(array.size for array in engine.novelty.own.backend.state().values())
        memory["board"] = (engine.seat._board.directory / f"{engine.seat.slot}-novelty").stat().st_size

    def clocks():
        return np.array([time.process_time(), novelty.seconds, rest.seconds])

    def finish(mark, steps):
        total, *parts = clocks() - mark
        grown = psutil.Process().memory_info().rss - memory["before"] + memory["board"]
        extra = {"bytes_per_state": grown / (2 * states)} if states else {"parameters": memory["parameters"]}
        return {"novelty_share": parts[0] / total, "share": sum(parts) / total, **extra}

    return probe(clocks, finish, 3, rollouts, prepare, backend=backend, agents=2)


def team_size(backend, agents):
    """An agent's CPU time for a step, so that agents that share a core do not count each other's."""

    def finish(mark, steps):
        return {"microseconds": (time.process_time() - mark) / steps * 1e6}

    return probe(time.process_time, finish, 6, 20, backend=backend, agents=agents)


def memory_growth(backend):
    """An agent's memory after the default task's usual 300k steps, and after ten times as many."""

    def megabytes():
        return psutil.Process().memory_info().rss / 2**20

    def finish(mark, steps):
        return {"usual": mark, "tenfold": megabytes()}

    return probe(megabytes, finish, 73, 660, backend=backend, agents=2, env=TASKS["minigrid"])


def time_shares(task, rollouts):
    """The share of a default agent's time in its envs and in matrix products, under torch's profiler."""
    envs = {"seconds": 0.0}
    plain_step = BatchEnv.step_wait

    def timed_step(self):
        began = time.perf_counter()
        outcome = plain_step(self)
        envs["seconds"] += time.perf_counter() - began
        return outcome

    def start():
        profiler = profile(activities=[ProfilerActivity.CPU])
        profiler.start()
        return profiler, time.perf_counter(), envs["seconds"]

    def finish(mark, steps):
        total = time.perf_counter() - mark[1]
        mark[0].stop()
        products = ("aten::mm", "aten::addmm", "convolution", "_SumRows")
        inside = sum(e.self_cpu_time_total for e in mark[0].key_averages() if any(name in e.key for name in products))
        return {"env": (envs["seconds"] - mark[2]) / total, "products": inside / 1e6 / total}

    BatchEnv.step_wait = timed_step
    return probe(start, finish, 2, rollouts, env=TASKS[task], agents=1, team={"threads": 1})


def help_time():
    times = []
    for _ in range(5):
        began = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("dne"), "--help"], check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    return {"seconds": float(np.median(times))}
