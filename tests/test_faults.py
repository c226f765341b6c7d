"""Real processes that are killed, frozen and resumed."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil
import pytest
from stable_baselines3.common.callbacks import BaseCallback
from toys import ROOT, SMALL, Corridor, Spy, dne, environment, play

from dne_toolkit import DneError, evaluate, load, resume, train
from dne_toolkit.backend import unnest
from dne_toolkit.board import place
from dne_toolkit.board.log import FileWriter
from dne_toolkit.runs.directory import RunDirectory
from dne_toolkit.runs.metrics import read_events

RUN = ["run", "--env", "toys:Corridor-v0", "--agents", "2", "--steps", "1G", "--out", "run"]


def progress(agent):
    return [e["steps"] for e in read_events(Path("run")) if e["type"] == "progress" and e["agent"] == agent]


def faults():
    return [event for event in read_events(Path("run")) if event["type"] == "fault"]


def once(name):
    try:
        Path(name).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


class Fault(BaseCallback):
    """Strikes one agent, once, after a checkpoint that has learnt something."""

    def __init__(self, strike):
        super().__init__()
        self.strike = strike

    def _on_step(self):
        stored = self.n_calls % 16 == 0 and not Path("struck").exists() and RunDirectory.open("run").read_stored
        trained = stored and all(stored("checkpoints", a).get("numbers/_n_updates", 0) for a in range(2))
        if trained and once("struck"):
            self.strike()
        return not (faults() and self.n_calls > 64) if self.n_calls % 16 == 0 else True


def die_in_a_publish():
    def write(self, version, whole, parts):
        if whole and "updates" in self._path.name:
            self._path.with_suffix(".draft").write_bytes(parts[0])
            os.kill(os.getpid(), signal.SIGKILL)
        complete(self, version, whole, parts)

    complete, FileWriter.write = FileWriter.write, write


@pytest.mark.parametrize(
    ("strike", "cause"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "killed by signal 9"),
        (lambda: os.kill(os.getpid(), signal.SIGTERM), "status 143"),
        (lambda: os.kill(os.getpid(), signal.SIGSTOP), "no sign of life"),
        (die_in_a_publish, "killed by signal 9"),
    ],
)
def test_a_struck_agent_restarts_from_its_checkpoint_and_stops_nobody(strike, cause):
    team = {"patience": 3, "checkpoint_seconds": 0.2}
    result = train(Corridor, agents=2, steps="1G", learner=SMALL, team=team, callback=Fault(strike), out="run")
    (fault,) = faults()
    assert result.stopped_by == "steps" and fault["restarted"] and cause in fault["cause"]
    after = [e for e in read_events(Path("run")) if e["type"] == "progress" and e["seconds"] > fault["seconds"]]
    assert fault["agent"] in {event["agent"] for event in after}
    assert all(a < b for agent in range(2) for a, b in pairwise(progress(agent)))
    # Since the restart it has had time for four updates.
    assert RunDirectory.open("run").read_stored("checkpoints", fault["agent"])["numbers/_n_updates"] > 4


def test_an_env_that_always_crashes_ends_the_run_with_its_traceback():
    class Crashing(Corridor):
        def step(self, action):
            raise ZeroDivisionError("the simulator fell over")

    with pytest.raises(DneError, match=r"(?s)agent \d failed.*in step.*the simulator fell over"):
        train(Crashing, agents=2, team={"restarts": 1}, out="run")
    assert sorted(fault["restarted"] for fault in faults()) == [False, False, True, True]
    assert json.loads(Path("run/summary.json").read_text())["stopped_by"] == "failure"
    assert not [child for child in psutil.Process().children() if child.status() == psutil.STATUS_ZOMBIE]


@pytest.mark.parametrize("source", ["reward", "backend"])
def test_a_nan_is_named_and_reaches_no_peer(source):
    class Spoilt(Corridor):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, np.nan if source == "reward" and once("struck") else reward, *rest

    class Fragile(Spy):
        def state(self):
            return {"x": np.array(np.nan if source == "backend" and self.steps and once("struck") else 0.0)}

        def load_state(self, state):
            assert np.isfinite(state["x"])

    result = train(Spoilt, backend=Fragile, agents=2, steps=2048, learner=SMALL, reward={"sync_every": 64}, out="run")
    (fault,) = faults()
    assert source in fault["cause"] and "NaN" in fault["cause"] and result.total_steps == 2048
    assert all(np.isfinite(load("run", agent).model.policy.parameters_to_vector()).all() for agent in range(2))


@contextmanager
def running(*arguments):
    """A command, once both agents have logged new progress."""
    before = [len(progress(agent)) for agent in range(2)]
    run = subprocess.Popen(
        [sys.executable, "-m", "dne_toolkit", *arguments], env=environment(), stdout=subprocess.DEVNULL
    )
    try:
        while any(len(progress(agent)) == before[agent] for agent in range(2)):
            assert run.poll() is None
            time.sleep(0.1)
        yield run
    finally:
        run.kill()


def end(run, number):
    """Its exit status, after checking that it left nothing."""
    children = psutil.Process(run.pid).children(recursive=True)
    held = {Path(file.path).parent for file in psutil.Process(run.pid).open_files()}
    boards = [path for path in held if path.parent == place.directory_of("any").parent]
    run.send_signal(number)
    status = run.wait(60)
    _, alive = psutil.wait_procs(children, 20 if number == signal.SIGKILL else 1)
    assert len(children) >= 2 and not [child for child in alive if child.status() != psutil.STATUS_ZOMBIE]
    assert boards and not any(board.exists() for board in boards)
    return status


def test_a_run_goes_on_after_each_kind_of_end():
    command = RUN
    for number, status in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, -signal.SIGTERM)):
        with running(*command) as run:
            with pytest.raises(DneError, match="another process is writing"):
                resume("run")
            assert end(run, number) == status
        assert Path("run/summary.json").exists() == (number != signal.SIGKILL)
        assert play(load("run"), Corridor()) in (0, 1)
        command = ["resume", "run"]
    assert json.loads(Path("run/summary.json").read_text())["stopped_by"] == "interrupt"
    for agent in range(2):
        assert (
            RunDirectory.open("run").read_stored("checkpoints", agent)["numbers/num_timesteps"] == progress(agent)[-1]
        )
        assert all(a < b for a, b in pairwise(progress(agent)))
    assert all(a["seconds"] <= b["seconds"] for a, b in pairwise(read_events(Path("run"))))


def test_no_agent_or_doom_process_outlives_a_killed_supervisor():
    pytest.importorskip("vizdoom")
    options = ["--env", "VizdoomMyWayHome-v1", "--set", "learner.envs=1", "--set", "learner.n_steps=16"]
    with running(*RUN, *options) as run:
        assert end(run, signal.SIGKILL) == -signal.SIGKILL


def test_resuming_restores_all_that_was_learnt():
    class Halt(BaseCallback):
        def _on_step(self):
            return False

    options = {"backend": "rnd", "episodic": "parts", "track_states": True, "learner": SMALL}
    first = train(Corridor, agents=1, steps=1280, out="run", **options)
    before = RunDirectory.open("run").read_stored("checkpoints", 0)
    second = resume("run", env=Corridor, steps=2000, callback=Halt())
    after = RunDirectory.open("run").read_stored("checkpoints", 0)
    assert (second.total_steps, second.coverage["team"]) == (1284, first.coverage["team"])
    for part in (
        "policy",
        "policy.optimizer",
        "imitation",
        "return_moments",
        "engine/backend",
        "engine/backend-training",
    ):
        assert unnest(part, before)
        np.testing.assert_equal(unnest(part, after), unnest(part, before))
    assert (
        after["numbers/ent_coef"] == before["numbers/ent_coef"]
        and after["engine/returns"][0] >= before["engine/returns"][0] > 9
    )


def test_a_finished_run_goes_on_only_with_more_steps():
    solved = train("toys:Corridor-v0", agents=2, steps="1M", target_return=0.9, learner=SMALL, out="run")
    assert solved.solved and resume("run") == solved
    with pytest.raises(DneError, match="has taken"):
        resume("run", steps=64)
    with pytest.raises(DneError, match=r"learner\.width cannot change"):
        resume("run", steps="2M", learner={"width": 9})
    with pytest.raises(DneError, match="not the one that the run was trained on"):
        resume("run", steps="2M", env="CartPole-v1")
    total = 2 * max(progress(0)[-1], progress(1)[-1]) + 1024
    dne("resume", "run", "--steps", total)
    extended = json.loads(Path("run/summary.json").read_text())
    assert extended["solved"] and extended["total_steps"] == total and extended["wall_seconds"] > solved.wall_seconds


@pytest.mark.parametrize(
    ("spoil", "message"), [(Path.unlink, "lost a checkpoint"), (lambda p: os.truncate(p, 999), "damaged")]
)
def test_a_bad_checkpoint_is_named_and_the_run_left_as_it_was(spoil, message):
    shutil.copytree(ROOT / "tests/stored_runs/format-1-vector", "run")
    spoil(Path("run/checkpoints/agent-0.safetensors"))
    with pytest.raises(DneError, match=message):
        resume("run", steps="1M")
    assert Path("run/summary.json").exists()


def test_a_full_disk_is_a_clear_error_and_the_last_checkpoint_stays_whole():
    def full(_):
        raise OSError(28, "No space left on device")

    def fill(event):
        if event["type"] == "progress":
            disk.setattr(os, "fsync", full)

    with pytest.MonkeyPatch.context() as disk, pytest.raises(DneError, match=r"cannot write .*No space left"):
        train(Corridor, agents=1, steps="1G", team={"checkpoint_seconds": 0.1}, learner=SMALL, out="run", on_event=fill)
    with Path("run/metrics.jsonl").open("a") as log:
        log.write('{"type": "progr')
    total = progress(0)[-1] + 20_000
    assert resume("run", env=Corridor, steps=total).total_steps == progress(0)[-1] == total


def test_a_team_in_lock_step_repeats_exactly():
    def outcome(out):
        options = {"learner": {"envs": 16, "width": 16}, "team": {"lockstep": True}, "eval": {"episodes": 8}}
        result = train("toys:Corridor-v0", agents=2, target_return=0.9, seed=1, out=out, **options)
        return result.total_steps, result.best_steps, [p.read_bytes() for p in sorted(Path(out, "policies").iterdir())]

    assert outcome("a") == outcome("b") and any(e.get("metrics", {}).get("bonus/peers") for e in read_events(Path("a")))


@pytest.mark.parametrize("name", ["run.payload", "payload"])
def test_opening_a_run_executes_no_code_that_came_with_it(name, monkeypatch):
    shutil.copytree(ROOT / "tests/stored_runs/format-1-vector", "run")
    Path("run/payload.py").write_text(f"open({str(Path('executed').absolute())!r}, 'w')")
    settings = Path("run/settings.yaml")
    settings.write_text(settings.read_text().replace("id: CartPole", f"id: {name}:CartPole"))
    monkeypatch.syspath_prepend(Path("." if "." in name else "run").absolute())
    with pytest.raises(DneError, match="code that came with it"):
        evaluate("run")
    assert evaluate("run", 1, env="CartPole-v1").mean > 0 and not Path("executed").exists()


def test_opening_a_run_hands_its_env_no_file_that_came_with_it():
    shutil.copytree(ROOT / "tests/stored_runs/format-1-vector", "run")
    settings = Path("run/settings.yaml")
    settings.write_text(settings.read_text().replace("kwargs: {}", "kwargs: {engine: run/run.json}"))
    with pytest.raises(DneError, match="code that came with it"):
        evaluate("run")
