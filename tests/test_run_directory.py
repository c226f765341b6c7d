import json
import shutil
from pathlib import Path

import pytest
from toys import ROOT

from dne_toolkit import DneError, evaluate, load, report, resume
from dne_toolkit.files import write_atomically
from dne_toolkit.runs.directory import RunDirectory
from dne_toolkit.runs.metrics import read_events

STORED = ROOT / "tests/stored_runs"


@pytest.mark.parametrize("run", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_runs_of_every_released_format_still_open_play_and_resume(run):
    summary = json.loads((run / "summary.json").read_text())
    assert evaluate(run, 20).mean == pytest.approx(summary["best_return"], rel=0.1)
    assert load(run, agent=0).model.policy is not None
    assert list(read_events(run))[-1]["total_steps"] == summary["total_steps"]
    shutil.copytree(run, "run")
    assert "Agent 0" in report("run").read_text()
    extended = resume("run", steps=summary["total_steps"] + 2048)
    assert extended.total_steps == summary["total_steps"] + 2048 and extended.solved == summary["solved"]
    updates = [RunDirectory.open(path).read_stored("checkpoints", 0)["numbers/_n_updates"] for path in (run, "run")]
    assert updates[1] > updates[0] > 99


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        ("run.json", lambda text: text[:40], "run.json is damaged"),
        ("run.json", lambda text: text.replace(b'"format": 1', b'"format": 99'), "Upgrade dne-toolkit"),
        ("run.json", lambda text: text.replace(b'"width": 4', b'"width": 5'), "is damaged"),
        ("run.json", lambda text: text.replace(b'"name": "ppo"', b'"name": "payload.py"'), "pass it as"),
        ("policies/best.safetensors", lambda content: content[:-9], "best.safetensors is damaged"),
    ],
)
def test_a_damaged_run_is_named(file, spoil, message):
    shutil.copytree(STORED / "format-1-minigrid", "run")
    Path("run", file).write_bytes(spoil(Path("run", file).read_bytes()))
    with pytest.raises(DneError, match=message):
        load("run")


def test_what_is_missing_is_named():
    with pytest.raises(DneError, match="not a run directory"):
        load("nowhere")
    with pytest.raises(DneError, match="no policy 'agent-7'; it has: agent-0"):
        load(STORED / "format-1-minigrid", agent=7)
    with pytest.raises(DneError, match="not the one that the policy was trained on"):
        evaluate(STORED / "format-1-minigrid", env="CartPole-v1")


def test_a_failed_write_keeps_the_old_file(monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    write_atomically(Path("file"), b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(DneError, match="No space left"):
        write_atomically(Path("file"), b"new")
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"file": b"old"}
