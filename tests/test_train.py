import json
from collections import Counter
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toys import SMALL, Corridor, Noise, Spy, Strict, dne, play, python

from dne_toolkit import DneError, evaluate, load, train
from dne_toolkit.runs.metrics import read_events
from dne_toolkit.team.best import Best
from dne_toolkit.team.coverage import overlap
from dne_toolkit.testing import SPACES


def test_a_team_solves_a_sparse_task_and_its_policy_plays_the_stock_env():
    task, events = "MiniGrid-DoorKey-5x5-v0", []
    # Near the optimum, as a policy that stops at 0.9 sometimes dawdles past the 60 steps below.
    result = train(task, backend="count", agents=2, steps="1M", target_return=0.955, out="run", on_event=events.append)
    assert result.solved and result.best_return >= 0.9 and result.total_steps < 1_000_000
    policy = load("run")
    assert np.mean([play(policy, gym.make(task), seed) for seed in range(30)]) > 0.85
    assert evaluate("run", 30).mean > 0.85
    envs = gym.make_vec(task, 3)
    observations, state, done, wins = envs.reset(seed=0)[0], None, np.ones(3, bool), 0
    for _ in range(60):
        actions, state = policy.predict(observations, state, episode_start=done)
        observations, rewards, *_ = envs.step(actions)
        done, wins = rewards > 0, wins + (rewards > 0)
    assert wins.min() >= 2
    summary = json.loads(Path("run/summary.json").read_text())
    assert {"solved", "total_steps", "wall_seconds", "steps_per_second", "best_agent", "best_return"} <= set(summary)
    assert [events[0]["type"], events[-1]["type"]] == ["start", "end"]
    assert list(read_events(result.directory)) == events[1:-1]
    assert any(event.get("metrics", {}).get("bonus/peers") == 1 for event in events)
    assert "torch" in json.loads(Path("run/run.json").read_text())["versions"]
    assert "bonus/weight" in EventAccumulator("run/tensorboard/agent-1").Reload().Tags()["scalars"]


def test_steps_are_the_teams_total_and_running_out_is_no_error():
    done = dne("run", "--env", "toys:Corridor-v0", "--agents", 3, "--steps", "3k", "--target-return", 9, "--out", "run",
               "--set", "learner.envs=4", "--env-arg", "length=3")  # fmt: skip
    summary = json.loads(Path("run/summary.json").read_text())
    assert (summary["solved"], summary["total_steps"]) == (False, 3000)
    assert "\x1b" not in done.stdout and "agent 2  steps" in done.stdout and "bonus weight" in done.stdout
    assert json.loads(dne("eval", "run", "--json", "--episodes", 5, "--agent", 2).stdout)["episodes"] == 5


@pytest.mark.parametrize("kind", SPACES)
def test_any_spaces_train_and_load(kind):
    def make():
        return Noise(*SPACES[kind])

    assert train(make, agents=2, steps=400, learner=SMALL | {"frames": 2}, out="run").best_return == 7
    assert play(load("run"), make()) == 7


@pytest.mark.parametrize(("learner", "env"), [("recurrent-ppo", Corridor), ("maskable-ppo", Strict)])
def test_other_learners(learner, env):
    result = train(env, learner=SMALL | {"name": learner}, agents=2, steps=1000, out="run")
    assert result.total_steps == 1000 and result.best_return is not None
    assert len(evaluate("run", 3, env=env).returns) == 3


def test_sb3s_evaluation_takes_a_loaded_policy():
    train(Corridor, agents=1, steps=3000, learner=SMALL, out="run")
    assert evaluate_policy(load("run"), make_vec_env(Corridor, 2), 4) == (1, 0)


def test_the_paper_preset_trains():
    result = train("MiniGrid-Empty-5x5-v0", preset="paper", steps=600, learner={"n_steps": 64}, out="run")
    assert result.total_steps == 600
    assert 0 <= play(load("run"), gym.make("MiniGrid-Empty-5x5-v0")) < 1


def test_one_agent_with_one_seed_repeats_exactly():
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        train("CartPole-v1", backend="rnd", agents=1, steps=640, learner=SMALL, seed=seed, out=out)
    a, b, c = (Path(out, "policies/agent-0.safetensors").read_bytes() for out in "abc")
    assert a == b != c


def test_independent_agents_share_nothing_and_a_team_stays_close():
    def spread(out, independent):
        events = []
        train(
            Corridor,
            agents=2,
            steps=20_000,
            learner=SMALL,
            team={"independent": independent},
            out=out,
            on_event=events.append,
        )
        a, b = (load(out, agent).model.policy.parameters_to_vector() for agent in range(2))
        return np.corrcoef(a, b)[0, 1], max(event.get("metrics", {}).get("bonus/peers", 0) for event in events)

    (alike, peers), (unlike, no_peers) = spread("team", False), spread("alone", True)
    assert (peers, no_peers) == (1, 0) and alike > 0.9 > unlike


def test_callbacks_and_sb3_settings_reach_every_agent(tmp_path):
    class Note(BaseCallback):
        def _on_step(self):
            (tmp_path / f"{psutil.Process().pid}-{self.model.target_kl}.note").touch()
            return True

    train(Corridor, backend=Spy, agents=2, steps=128, learner=SMALL | {"sb3": {"target_kl": 0.25}}, callback=Note())
    assert len(list(tmp_path.glob("*-0.25.note"))) == 2


SCRIPT = """
import threading, time, gymnasium as gym, numpy as np
from dne_toolkit import Backend, train
from toys import Corridor, SMALL

class Mine(Corridor):
    pass

class Flat(Backend):
    name = "flat"
    class Settings(Backend.Settings):
        level: float = 1.0
    def score(self, batch): return np.full(len(batch.env), self.settings.level)
    def update(self, batch): return {"level": self.settings.level}
    def state(self): return {}
    def load_state(self, state): pass

gym.register("Mine-v0", Mine)
threading.Thread(target=time.sleep, args=[999], daemon=True).start()  # as in a notebook, which cannot fork
train("Mine-v0", backend={"name": Flat, "level": 3}, agents=2, steps=512, learner=SMALL, out="run")
"""


def test_an_id_and_a_backend_from_the_calling_script_reach_fresh_interpreters():
    Path("script.py").write_text(SCRIPT)
    python("script.py")
    assert {event["metrics"]["backend/level"] for event in read_events(Path("run")) if event["type"] == "progress"} == {
        3
    }


def test_a_listener_that_fails_costs_no_policy():
    def closed_terminal(event):
        if event["type"] != "start":
            raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        train(Corridor, agents=1, steps="1G", out="run", on_event=closed_terminal)
    assert play(load("run"), Corridor()) in (0, 1) and Path("run/summary.json").exists()


def test_an_existing_run_is_never_overwritten():
    Path("run").mkdir()
    Path("run/notes.txt").write_text("mine")
    with pytest.raises(DneError, match="never overwrites"):
        train(Corridor, out="run")
    assert [path.name for path in Path("run").iterdir()] == ["notes.txt"]


class Tracked(Corridor):
    def coverage_position(self):
        return self.position // 2


@pytest.mark.parametrize(
    ("env", "states"),
    [(Corridor, 6), (Tracked, 3), ("MiniGrid-Empty-5x5-v0", 9), ({"id": "MiniGrid-Empty-5x5-v0", "fast": False}, 9)],
)
def test_a_coverage_run_counts_the_states_reached(env, states):
    coverage = train(env, preset="coverage", agents=2, steps=6000, learner=SMALL, out="run").coverage
    assert coverage["team"] == max(coverage["agents"]) == states and 0 < coverage["overlap"] <= 1
    assert json.loads(Path("run/summary.json").read_text())["coverage"] == coverage


def test_agents_bin_continuous_states_alike():
    coverage = train("MountainCar-v0", preset="coverage", agents=2, steps=6000, learner=SMALL).coverage
    assert max(coverage["agents"]) <= coverage["team"] < sum(coverage["agents"])


def test_overlap_by_hand():
    assert overlap(Counter({1: 3, 2: 1}), Counter({2: 5, 3: 5})) == 0.25


@pytest.mark.parametrize(
    ("later", "kept"),
    [
        ({"mean": 101, "trained": 0}, True),
        ({"mean": 91, "error": 4, "trained": 60}, True),  # the gap's standard error is 5
        ({"mean": 91, "error": 4, "trained": 40}, False),
        ({"mean": 89, "error": 4, "trained": 60}, False),
        ({"mean": 10, "error": None, "trained": 60}, True),
        ({"mean": 10, "solved": True}, True),
    ],
)
def test_a_clearly_worse_policy_does_not_replace_the_best(later, kept):
    best = Best(agent=0, mean=100, error=3, trained=50, steps=1, solved=False, target=None)
    assert best._replace(**later).replaces(best) == kept
    assert not best._replace(mean=999).replaces(best._replace(solved=True))
