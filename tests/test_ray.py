"""The Ray launcher, on real nodes."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import board_contract
import psutil
import pytest
from toys import Corridor, environment

from dne_toolkit import DneError, train
from dne_toolkit.runs.metrics import read_events

ray = pytest.importorskip("ray")

ENV = """
import gymnasium as gym, toys
class Mine(toys.Corridor): pass
gym.register("Mine-v0", "my_env:Mine")
"""
BACKEND = "import toys\nclass Flat(toys.Spy):\n    def update(self, batch): self.steps = []; return {'mine': 1}"
OPTIONS = ["--launcher", "ray", "--agents", "2", "--steps", "1G", "--out", "run", "--set", "team.checkpoint_seconds=1"]


@pytest.fixture(autouse=True)
def _fair_share(monkeypatch):
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or other tests would starve Ray's workers


def start(*arguments):
    command = [sys.executable, "-m", "dne_toolkit", "run", *OPTIONS, *arguments]
    return subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL)


def wait_for_progress(run, after=0):
    while (
        len({e["agent"] for e in list(read_events(Path("run")))[after:] if e.get("metrics", {}).get("bonus/peers")}) < 2
    ):
        assert run.poll() is None
        time.sleep(0.2)


def test_on_a_cluster(monkeypatch):
    """The board's contract; then a run whose code the nodes do not have, and the loss of a node."""
    from ray.cluster_utils import Cluster

    from dne_toolkit.board.hub import RayBoard

    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_health_check_period_ms", "500")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps every node and driver to loopback
    monkeypatch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    here = {"node_ip_address": "127.0.0.1", "include_dashboard": False}
    cluster, run = Cluster(initialize_head=True, head_node_args=here | {"num_cpus": 0}), None
    try:
        nodes = [cluster.add_node(num_cpus=1, **here) for _ in range(2)]
        ray.init(cluster.address)
        for check in board_contract.CHECKS:
            check(RayBoard(2))
        board = RayBoard(1)
        old, new = board.join(0), board.join(0)
        old.publish("topic", dict)
        old.close()
        assert not new.read("topic", 0)  # an agent that was replaced can write no more
        with socket.create_connection(board.address) as stranger:
            stranger.sendall(bytes(32))
            assert stranger.recv(1) == b""
        ray.shutdown()

        Path("project").mkdir()  # the nodes were started elsewhere, and cannot import from here
        monkeypatch.chdir("project")
        Path("my_env.py").write_text(ENV)
        Path("flat.py").write_text(BACKEND)
        run = start("--address", cluster.address, "--env", "my_env:Mine-v0", "--backend", "flat.py")
        wait_for_progress(run)
        cluster.add_node(num_cpus=1, **here)
        cluster.remove_node(nodes[0], allow_graceful=False)
        while not (faults := [i for i, e in enumerate(read_events(Path("run"))) if e["type"] == "fault"]):
            assert run.poll() is None
            time.sleep(0.2)
        wait_for_progress(run, faults[0])
        run.terminate()
        run.wait(60)
    finally:
        if run:
            run.kill()
        ray.shutdown()
        cluster.shutdown()
    events = [event for event in read_events(Path("run")) if event["type"] == "progress"]
    assert len(faults) == 1 and events[-1]["metrics"]["backend/mine"] == 1
    assert all(a < b for agent in range(2) for a, b in pairwise(e["steps"] for e in events if e["agent"] == agent))
    assert json.loads(Path("run/summary.json").read_text())["stopped_by"] == "interrupt"


def test_an_address_with_no_cluster_is_refused():
    with socket.socket() as unused, pytest.raises(DneError, match="cannot reach Ray at"):
        unused.bind(("127.0.0.1", 0))
        train(Corridor, launcher={"name": "ray", "address": "{}:{}".format(*unused.getsockname())}, out="run")
    assert not Path("run").exists()


def test_with_no_address_it_starts_a_private_ray_and_leaves_nothing():
    run = start("--env", "toys:Corridor-v0")
    try:
        wait_for_progress(run)
        family = psutil.Process(run.pid).children(recursive=True)
        sockets, reporting = [], set()
        for process in family:
            with suppress(psutil.NoSuchProcess):  # Ray's idle workers come and go
                sockets += process.net_connections()
                reporting |= {process.environ()["RAY_USAGE_STATS_ENABLED"]} if process.name() == "raylet" else set()
        assert {link.laddr.ip.removeprefix("::ffff:") for link in sockets if link.status == "LISTEN"} == {"127.0.0.1"}
        assert reporting == {"0"}
        run.terminate()
        run.wait(60)
    finally:
        run.kill()
    assert not [child for child in psutil.wait_procs(family, 30)[1] if child.status() != psutil.STATUS_ZOMBIE]
    assert os.path.exists("run/policies/best.safetensors")
