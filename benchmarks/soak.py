"""Kills a run's processes at random moments, and checks what remains: python benchmarks/soak.py [KILLS]

Most kills hit an agent, and every fifth the supervisor, after which the run is resumed. Needs psutil.
"""

import random
import signal
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil

from dne_toolkit import load
from dne_toolkit.board import place
from dne_toolkit.runs.directory import RunDirectory
from dne_toolkit.runs.metrics import read_events

AGENTS = 3
OPTIONS = f"--env MiniGrid-KeyCorridorS4R3-v0 --agents {AGENTS} --steps 1G --set team.checkpoint_seconds=0.3"


def progress(run):
    return [event for event in read_events(run) if event["type"] == "progress"]


def start(run):
    logged = len(progress(run))
    words = ["resume", run] if logged else ["run", *OPTIONS.split(), "--set", "team.restarts=999", "--out", run]
    process = psutil.Popen([sys.executable, "-m", "dne_toolkit", *words], stdout=subprocess.DEVNULL)
    while len(progress(run)) == logged:
        assert process.poll() is None, "the run did not start"
        time.sleep(0.1)
    return process


def stop(process, number):
    children = process.children(recursive=True)
    boards = [Path(file.path).parent for file in process.open_files() if "dne-board" in file.path]
    process.send_signal(number)
    alive = psutil.wait_procs([process, *children], 10)[1]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive), "a process outlived its supervisor"
    place.sweep()  # as the next run does, for a board whose last member was killed
    assert not any(board.exists() for board in boards), "a board was left"


def check(run):
    directory = RunDirectory.open(run)
    for agent in range(AGENTS):
        steps = [event["steps"] for event in progress(run) if event["agent"] == agent]
        assert all(a < b for a, b in pairwise(steps)), "steps were logged twice"
        state = directory.read_stored("checkpoints", agent)
        assert state or not steps, "a checkpoint is missing"
        assert all(np.isfinite(array).all() for name, array in state.items() if name.startswith("policy"))
    # A torn read would fail an agent with some other cause.
    faults = [event["cause"] for event in read_events(run) if event["type"] == "fault"]
    assert set(faults) <= {"it was killed by signal 9"}, set(faults)
    return len(faults)


if __name__ == "__main__":
    kills, rng = int(sys.argv[1]) if len(sys.argv) > 1 else 100, random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        process = start(run)
        try:
            for kill in range(1, kills + 1):
                time.sleep(rng.uniform(0.1, 2))
                if kill % 5:
                    rng.choice(process.children()).kill()
                else:
                    stop(process, signal.SIGKILL)
                    check(run)
                    process = start(run)
            stop(process, signal.SIGTERM)
        finally:
            if process.is_running():
                process.kill()
        restarts, last = check(run), progress(run)[-1]
        assert load(run) and not list(run.rglob(".draft-*")), "a draft was left"
        print(
            f"{kills} kills, {restarts} restarts; {last['total_steps']:,} steps, return {last['metrics'].get('return')}"
        )
