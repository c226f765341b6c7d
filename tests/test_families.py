"""Heavy env packages, each from its id."""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest
from toys import SMALL

from dne_toolkit import DneError, load, train
from dne_toolkit.runs.plan import make_plan

ONE = np.array([0])


@pytest.mark.parametrize(
    ("package", "task", "repeat"),
    [
        ("vizdoom", "VizdoomMyWayHome-v1", 6),
        ("ale_py", "ALE/Freeway-v5", 1),
        ("ale_py", "PongNoFrameskip-v4", 4),
        ("mujoco", "Hopper-v5", 1),
        ("gymnasium_robotics", "PointMaze_UMaze-v3", 1),
        ("gymnasium_robotics", "FetchReach-v4", 1),
    ],
)
def test_a_family_trains_and_its_policy_takes_raw_observations(package, task, repeat):
    pytest.importorskip(package)
    options = {"learner": SMALL | {"envs": 2}, "eval": {"episodes": 1, "max_steps": 5}}
    assert train(task, backend="icm", agents=1, steps=64, out="run", **options).total_steps == 64
    policy, env, state, actions = load("run"), gym.make(task), None, []
    observation, _ = env.reset(seed=0)
    for _ in range(5 * repeat):
        action, state = policy.predict(observation, state)
        assert env.action_space.contains(action)
        observation, *_ = env.step(action)
        actions.append(action)
    getattr(env.unwrapped, "game", env).close()
    assert all(np.array_equal(actions[i], actions[i - i % repeat]) for i in range(len(actions)))


def test_doom_is_mended():
    pytest.importorskip("vizdoom")
    plan = make_plan({"env": {"id": "VizdoomMyWayHome-v1", "kwargs": {"episode_timeout": 60}}})
    assert plan.blueprint.senses.space.shape == (4 * 42 * 42,)
    assert Path("_vizdoom").is_dir()  # before any game starts, as two that make it at once would crash
    pool, truncated, steps = plan.source.pool(1, 0), [False], 0
    pool.reset(ONE)
    games = [child for child in psutil.Process().children() if "vizdoom" in child.name()]
    while not truncated[0]:
        frame, _, terminated, truncated = pool.step(np.array([1]), ONE)
        steps += 1
    pool.close()
    assert steps == 10 and frame.any() and not terminated[0]
    assert games and not psutil.wait_procs(games, 5)[1]
    assert not Path("_vizdoom.ini").exists()


@pytest.mark.parametrize(
    ("module", "task", "extra"),
    [
        ("vizdoom.gymnasium_wrapper", "VizdoomOther-v1", "doom"),
        ("ale_py", "ALE/Other-v5", "atari"),
        ("gymnasium_robotics", "FetchOther-v4", "robotics"),
        ("mujoco", "Hopper-v5", "mujoco"),
    ],
)
def test_a_missing_package_gets_its_install_command(module, task, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(DneError, match=rf'pip install ".\[{extra}\]"'):
        make_plan({"env": task})
