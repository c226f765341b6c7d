"""Reports, comparisons and videos."""

import csv
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
from stable_baselines3.common.callbacks import BaseCallback
from toys import ROOT, SMALL, Corridor, dne

from dne_toolkit import DneError, compare, evaluate, report, train
from dne_toolkit.pages.places import Places
from dne_toolkit.pages.record import Record

STORED = ROOT / "tests/stored_runs"
NASTY = "=1+1<img src=x onerror=alert(1)>&amp;"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def findings(directory="run"):
    return re.findall(r'class="finding"><b>(.*?)</b>', report(directory).read_text().replace("&#x27;", "'"))


def test_a_solved_run_shows_its_map_and_no_failure():
    train({"id": "MiniGrid-DoorKey-5x5-v0", "fixed_seed": 0}, agents=2, target_return=0.9, out="run")
    html = Path(dne("report", "run").stdout.strip()).read_text()
    assert all(text in Page(html).text for text in ("Solved", "Agent 1", "Team", "Overlap", "backend/states", "env.id"))
    assert "http" not in html.replace("http-equiv", "") and "nan" not in html and findings() == []
    places = Places(Record("run"))
    walls = [(y, x) for x, y, kind in places.drawing["cells"] if kind == "wall"]
    assert len(walls) == 18 and not any(places.counts(0)[wall] for wall in walls) and places.counts(0).any()


def test_a_report_can_be_written_while_the_run_is_going():
    pages = []
    train(
        Corridor,
        agents=1,
        steps=9000,
        learner=SMALL,
        out="run",
        on_event=lambda _: pages.append(report("run").read_text()),
    )
    assert "Not finished" in pages[0] and "<svg" not in pages[0] and "<svg" in pages[-2] and "Used up" in pages[-1]


def test_heatmaps_take_an_envs_own_positions_or_any_two_dimensions():
    class Placed(Corridor):
        def coverage_position(self):
            return 0.5 * self.position, 7.0

    train(Placed, agents=1, steps=2000, learner=SMALL, out="run")
    assert "Across: position[0], 0 to 2.5. Down: position[1], 7 to 8" in report("run").read_text()
    assert "Across: observation[2]" in report(STORED / "format-1-vector", "a.html", ["observation[2]", 3]).read_text()
    with pytest.raises(DneError, match="dimensions 0 to 3, not 4"):
        report(STORED / "format-1-vector", "a.html", [0, 4])
    with pytest.raises(DneError, match=r"must end in \.html"):
        report("run", "run/run.json")


class Certain(BaseCallback):
    def _on_step(self):
        self.model.policy.action_net.bias.data[2] = 20
        return True


class Television(Corridor):
    def __init__(self):
        super().__init__()
        self.observation_space = gym.spaces.MultiDiscrete([6, 2, *[99] * 4])

    def reset(self, **arguments):
        return self._shown(super().reset(**arguments))

    def step(self, action):
        return self._shown(super().step(action))

    def _shown(self, outcome):
        return np.array([outcome[0], 0, *self.np_random.integers(99, size=4)]), *outcome[1:]


@pytest.mark.parametrize(
    ("env", "options", "expected"),
    [
        (lambda: Corridor(99), {}, ["No reward was ever seen"]),
        (Corridor, {"callback": Certain()}, ["No reward was ever seen", "The policy's entropy collapsed"]),
        (Corridor, {"reward": {"alpha": 50, "decay": "none"}, "target_return": None}, ["The bonus drowns the reward"]),
        (
            Television,
            {"backend": "count", "target_return": 2, "reward": {"extrinsic_weight": 0}},
            ["The bonus is being farmed"],
        ),
    ],
)
def test_a_run_made_to_fail_is_diagnosed(env, options, expected, monkeypatch):
    monkeypatch.setattr("dne_toolkit.team.supervisor._LOG_SECONDS", 0)
    train(env, agents=1, steps=16_000, learner=SMALL, out="run", **{"target_return": 0.9} | options)
    assert findings() == expected and "--set" in report("run").read_text()


def fake_run(name, returns, solved_at=None, **changes):
    shutil.copytree(STORED / "format-1-vector", name)
    settings = Path(name, "settings.yaml")
    settings.write_text(json.dumps(Record(name).settings | changes))
    events = [{"type": "progress", "agent": 0, "metrics": {"return": value, f"train/{NASTY}": 1}} for value in returns]
    events += [{"type": "evaluation", "solved": True, "policy_steps": solved_at, "return": 1}] * bool(solved_at)
    lines = (json.dumps(event | {"total_steps": 100 * i, "seconds": i}) + "\n" for i, event in enumerate(events))
    Path(name, "metrics.jsonl").write_text("".join(lines))
    Path(name, "summary.json").write_text(json.dumps({"solved": bool(solved_at), "best_return": returns[-1]}))


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_a_comparison_groups_seeds_and_gives_intervals():
    for seed, (last, steps) in enumerate([(1, 10), (2, 30), (3, None)]):
        fake_run(f"runs/a{seed}", [0, last], steps, seed=seed)
    fake_run("runs/b", [0, 9], reward={"alpha": 7})
    fake_run("runs/c", [0, 9], backend={"name": "icm"})
    dne("compare", "runs", "runs/b")
    runs = rows("comparison.csv")
    assert [(run["steps_to_target"], run["seconds_to_target"]) for run in runs[:3]] == [
        ("10", "2"),
        ("30", "2"),
        ("", ""),
    ]
    assert len(runs) == 5 and len({run["method"] for run in runs}) == 3 and "reward.alpha=7" in runs[3]["method"]
    last = [row for row in rows("comparison-curves.csv") if row["runs"] == "3"][-1]
    assert [float(last[key]) for key in ("mean", "low", "high")] == pytest.approx([2, 2 - 2.484, 2 + 2.484], abs=1e-3)
    assert "<td>3</td><td>2</td><td>30 (10 to 30)</td>" in Path("comparison.html").read_text()


@pytest.fixture
def pages():
    fake_run(NASTY, [0, 1], 5, env={"id": NASTY}, backend={"name": NASTY})
    return report(NASTY).absolute(), compare(NASTY)[0].absolute()


def test_users_names_stay_text(pages):
    assert all("img" not in page.tags and NASTY in page.text for page in (Page(path.read_text()) for path in pages))
    assert [rows("comparison.csv")[0][key] for key in ("task", "run")] == [f"'{NASTY}"] * 2


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_chromium_draws_the_pages(pages, tmp_path):
    flags = "headless disable-gpu no-first-run disable-background-networking disable-component-update disable-sync"
    flags += " no-sandbox" * (os.geteuid() == 0) + f" user-data-dir={tmp_path}/profile dump-dom screenshot=page.png"
    for path in pages:
        command = ["chromium", *(f"--{flag}" for flag in flags.split()), path.as_uri()]
        page = Page(subprocess.run(command, capture_output=True, text=True, check=True, timeout=200).stdout)
        assert "polyline" in page.tags and "img" not in page.tags and NASTY in page.text
        reader = imageio_ffmpeg.read_frames("page.png")
        next(reader)
        pixels = np.frombuffer(next(reader), np.uint8).reshape(-1, 3).astype(int)
        assert (np.abs(pixels - [0, 0x72, 0xB2]).sum(1) < 60).sum() > 99  # the first curve's blue


@pytest.mark.parametrize("name", ["best.mp4", "best.gif"])
def test_a_video_shows_the_best_policy(name):
    length = evaluate(STORED / "format-1-minigrid", 1, video=name, deterministic=True).lengths[0]
    _, *frames = imageio_ffmpeg.read_frames(name)
    assert len(frames) == length + 1 and frames[0] != frames[-1]
    with pytest.raises(DneError, match="must end in"):
        evaluate(STORED / "format-1-minigrid", video="best.txt")
