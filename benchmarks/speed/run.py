"""Measures the toolkit and its peers side by side: python benchmarks/speed/run.py [SECTION...]

The peer is a benchmark dependency only: pip install --no-deps rllte-core pynvml nvidia-ml-py termcolor
"""

import json
import os
import platform
import sys
import tempfile
import traceback
import warnings
from itertools import product
from pathlib import Path

import cases
import costs
import ensembles
import launchers
import numpy as np
import rllte.xplore.reward  # noqa: F401  (imported once, before the cases fork)
import torch
import torch._dynamo  # what SB3's optimiser would import in every case
from tasks import TASKS

from dne_toolkit.sunrise.layers import fastest_dtype

RESULTS = Path(__file__).with_name("results.json")
CORES = sorted(os.sched_getaffinity(0))[:2]
BACKENDS = ("count", "icm", "rnd")
WRAPPERS = ("DivideAndExplore", "VectorDivideAndExplore", "VecDivideAndExplore")
GOALS = {"MiniGrid-DoorKey-8x8-v0": 0.9, "MiniGrid-KeyCorridorS3R3-v0": 0.85}
SECONDS = 1.5


def stored():
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def measure(jobs, cores_each=1):
    """Run each (function, arguments) in a fork pinned to its own cores, and return arguments with results."""
    free = [CORES[i : i + cores_each] for i in range(0, len(CORES), cores_each)]
    waiting, running, rows = list(jobs), {}, []
    with tempfile.TemporaryDirectory() as scratch:
        while waiting or running:
            while waiting and free:
                (function, arguments), cores = waiting.pop(0), free.pop()
                if (pid := os.fork()) == 0:
                    try:
                        os.sched_setaffinity(0, cores)
                        Path(scratch, str(os.getpid())).write_text(json.dumps(function(**arguments)))
                    except BaseException:
                        traceback.print_exc()
                    os._exit(0)
                running[pid] = {"case": function.__name__, **arguments}, cores
            pid, _ = os.wait()
            row, cores = running.pop(pid)
            free.append(cores)
            result = Path(scratch, str(pid))
            rows.append(row | (json.loads(result.read_text()) if result.exists() else {"failed": True}))
            print(rows[-1], flush=True)
    return rows


def like_for_like(tasks=TASKS):
    jobs = []
    for task, envs in product(tasks, (1, 16, 128)):
        common = {"task": task, "envs": envs, "duration": SECONDS}
        heavy = task == "doom" and envs == 128  # half a minute to start each time
        jobs.append((cases.script, common | {"backend": None, "through": "stock"}))
        for backend in ("rnd",) if heavy else BACKENDS:
            ways = ("peer", *(WRAPPERS[-1:] if heavy else WRAPPERS))
            jobs += [(cases.script, common | {"backend": backend, "through": way}) for way in ways]
            jobs.append((cases.like_for_like, common | {"backend": backend}))
    return measure(jobs)


def defaults():
    runs = [
        {"task": task, "backend": "count", "seed": seed, "target": GOALS[task]} for task in GOALS for seed in range(3)
    ]
    runs.append({"task": "MiniGrid-KeyCorridorS6R3-v0", "backend": "count", "steps": "1M"})
    runs += [{"task": TASKS[task], "backend": b, "steps": steps} for task, steps in
             (("minigrid", "400k"), ("vector", "200k"), ("doom", "12k")) for b in BACKENDS]  # fmt: skip
    rows = measure([(cases.command, run) for run in runs], cores_each=2)
    jobs = []
    for task, target in GOALS.items():
        cap = 15 * float(np.median([row["seconds"] for row in rows if row["task"] == task and "target" in row]))
        common = {"task": task, "target": target, "cap": cap, "seed": 0, "beta": 0.005}
        jobs += [(cases.peer_defaults, common | {"backend": backend}) for backend in (None, *BACKENDS)]
    return rows + measure(jobs)


def own_costs():
    alone = [(costs.wrapper_step, {"task": t, "backend": b}) for t in ("minigrid", "vector") for b in BACKENDS]
    alone += [
        (costs.time_shares, {"task": t, "rollouts": n}) for t, n in (("minigrid", 10), ("vector", 10), ("doom", 3))
    ]
    teams = [
        (costs.help_time, {}),
        (costs.board_share, {"backend": "count", "states": 10_000_000}),
        (costs.board_share, {"backend": {"name": "rnd", "width": 1850}, "rollouts": 12}),
        (costs.memory_growth, {"backend": "rnd"}),
    ]
    teams += [(costs.team_size, {"backend": b, "agents": n}) for b in ("count", "rnd") for n in (1, 2, 4, 8, 16)]
    return measure(alone) + measure(teams, cores_each=2)


def sunrise():
    """In the precision that this CPU gets by default. The rows of the other precision are kept."""
    exact = fastest_dtype(torch.device("cpu")) == torch.float32
    grid = product(("Pendulum-v1", "Walker2d-v5"), (0.5, 1))
    rows = measure([(ensembles.ensemble_update, {"task": t, "beta": b, "float32": exact}) for t, b in grid])
    return rows + [row for row in stored().get("sunrise", []) if row["float32"] != exact]


def clusters():
    jobs = [(launchers.launcher_speed, {"launcher": n, "seed": s}) for s in range(3) for n in ("local", "ray")]
    jobs += [(launchers.board_traffic, {"agents": n, "merge": m}) for m in (True, False) for n in (2, 4, 8, 16)]
    return measure(jobs, cores_each=2)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    sections = {section.__name__: section for section in (own_costs, like_for_like, defaults, sunrise, clusters)}
    results = stored()
    results["machine"] = f"{len(CORES)} cores, {platform.machine()}, torch {torch.__version__}"
    for name in sys.argv[1:] or sections:
        results[name] = sections[name]()
        rounded = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.4g}"))
        RESULTS.write_text(json.dumps(rounded).replace("}, {", "},\n{") + "\n")
