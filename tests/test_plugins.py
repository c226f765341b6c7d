import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from toys import dne, python

from dne_toolkit.cli import main
from dne_toolkit.runs.config import read_file
from dne_toolkit.runs.plan import make_plan

TINY = ["--env", "toys:Corridor-v0", "--agents", 2, "--steps", 5000, "--set", "learner.envs=4", "--out", "run"]


def install(name, source):
    """Make a module look like an installed plugin to a process with `site` on its path."""
    info = Path(f"site/{name}-1.0.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[dne_toolkit]\n{name} = {name}\n")
    Path(f"site/{name}.py").write_text(source)


def test_a_new_plugin_installs_passes_its_tests_and_runs():
    dne("new-plugin", "my-idea", "--dir", "package")
    python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target", "site", "./package")
    assert " passed" in python("-m", "pytest", "-q", "package").stdout
    dne("run", "--backend", "my-idea", "--set", "backend.power=1", *TINY, paths=["site"])
    assert read_file("run/settings.yaml")["backend"] == {"name": "my-idea", "power": 1}
    assert "backend/buckets_used" in Path("run/metrics.jsonl").read_text()


@pytest.mark.parametrize(
    ("name", "message"), [("count", "taken"), ("a b", "letters and digits"), ("full", "not an empty")]
)
def test_new_plugin_refuses(name, message):
    Path("dne-full").mkdir()
    Path("dne-full/README.md").write_text("mine")
    result = CliRunner().invoke(main, ["new-plugin", name])
    assert result.exit_code == 1 and message in result.stderr
    assert Path("dne-full/README.md").read_text() == "mine"


def test_the_listing_gives_origins_and_settings():
    listing = CliRunner().invoke(main, ["plugins"]).stdout
    assert "icm  from dne_toolkit_plugins.icm (dne-toolkit " in listing
    assert "backend.resolution=1.0" in listing and "maskable-ppo" in listing and "doom" in listing


ALL_HOOKS = """
import json, gymnasium as gym
from dne_toolkit import EnvAdapter, Learner, hookimpl
from stable_baselines3 import A2C

class Actor(Learner):
    name = "a2c"
    def build(self, env, senses, seed, device):
        return A2C("MlpPolicy", env, seed=seed, device=device)

class Toys(EnvAdapter):
    name = package = "toys"
    def wrap(self, env):
        return gym.wrappers.TransformReward(gym.wrappers.TimeLimit(env, 1), lambda reward: 42)

@hookimpl
def dne_learners(): return [Actor]

@hookimpl
def dne_env_adapters(): return [Toys]

@hookimpl
def dne_event(event):
    print(event["type"], file=open("events", "a"))
"""


def test_every_hook_works_beside_broken_plugins():
    install("whole", ALL_HOOKS)
    install("unimportable", "import not_installed")
    install(
        "raising",
        "from dne_toolkit import hookimpl\n@hookimpl\ndef dne_backends(): 1 / 0\n@hookimpl\ndef dne_event(): 1 / 0",
    )
    done = dne("run", "--learner", "a2c", *TINY, paths=["site"])
    assert "plugin unimportable (unimportable 1.0) is broken" in done.stderr and "plugin raising" in done.stderr
    assert json.loads(Path("run/summary.json").read_text())["best_return"] == 42
    assert set(Path("events").read_text().split()) == {"start", "progress", "evaluation", "end"}


def test_two_plugins_with_one_name_are_both_named():
    install("rival", "from dne_toolkit_plugins.count import dne_backends")
    done = dne("run", "--backend", "count", *TINY, paths=["site"], check=False)
    assert done.returncode == 1 and "rival (rival 1.0)" in done.stderr and "dne_toolkit_plugins.count" in done.stderr


def test_a_learners_file_runs_once(tmp_path, capsys):
    source = "from dne_toolkit.sunrise import learners\nprint('ran')\nclass Mine(learners.Sac):\n    name = 'mine'\n"
    (tmp_path / "mine.py").write_text(source)
    assert (
        make_plan({"env": {"id": "Pendulum-v1"}, "learner": {"name": "mine.py"}}).blueprint.learner.cls.name == "mine"
    )
    assert capsys.readouterr().out == "ran\n"
