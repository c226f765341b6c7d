from pathlib import Path

import pytest
from click.testing import CliRunner
from toys import SMALL, Corridor, python

from dne_toolkit import DneError, train
from dne_toolkit.cli import main
from dne_toolkit.runs.config import read_assignment, read_file
from dne_toolkit.runs.plan import make_plan

TASK = {"env": "CartPole-v1"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--env CartPol-v1", "Did you mean 'CartPole-v1'"),
        ("--env MiniGrid-DoorKey-9x9-v0", "Did you mean 'MiniGrid-DoorKey"),
        ("--env nowhere:Thing-v0", "'nowhere' could not be imported"),
        ("--backend imc", "Did you mean 'icm'"),
        ("--backend missing.py", "does not exist"),
        ("--learner sac", "Did you mean 'sunrise-sac'? Choose from: agac"),
        ("--learner maskable-ppo", "action_masks"),
        ("--agents 0", "agents should be greater than or equal to 1, got '0'"),
        ("--agents 1000", "less than or equal to 256"),
        ("--steps many", "steps should be a valid integer"),
        ("--steps 1.5", "steps should be a valid integer"),
        ("--seed -1", "seed should be"),
        ("--target-return nan", "finite"),
        ("--preset papr", "preset should be 'paper'"),
        ("--device gpu", "unknown device"),
        ("--device cuda:99", "not available"),
        ("--config missing.yaml", "cannot read missing.yaml"),
        ("--set alpha=1", "Did you mean 'reward.alpha'"),
        ("--set reward.alhpa=1", "Did you mean 'reward.alpha'"),
        ("--set reward.alpha=-1", "reward.alpha should be greater than or equal to 0, got -1"),
        ("--set reward=1", "reward"),
        ("--set reward.decay=linear", "needs reward.decay_limit"),
        ("--set reward.keys=imag", "Did you mean 'image'"),
        ("--set learner.gama=1", "Did you mean 'learner.gamma'"),
        ("--set learner.sb3.nope=1", "nope"),
        ("--set learner.n_steps=1G", "fit in 16 GB"),
        ("--set backend=", "backend is empty"),
        ("--set steps", "KEY=VALUE"),
        ("--set steps=[", "not valid YAML"),
        ("--backend none --set backend.width=3", "backend is 'none'"),
        ("--agents 3 --set reward.own_weight=0.5 --set reward.peer_weight=0.5", "must be 1"),
        ("--env CartPole-v1 --env-arg gravty=1", "gravty"),
        ("--wrapper os:getcwd", "subclass of Wrapper"),
        ("--bakend icm", "No such option"),
    ],
)
def test_bad_input_gets_one_line_and_starts_nothing(arguments, message):
    result = CliRunner().invoke(main, ["run", *arguments.split()])
    assert result.exit_code in (1, 2) and message in result.stderr
    assert len(result.stderr.splitlines()) == 1 and not list(Path().iterdir())


@pytest.mark.parametrize("written", ["5M", "5m", "5000k", "5e6", "5_000_000", "0.005G", 5e6])
def test_counts_as_people_write_them(written):
    assert make_plan(TASK, {"steps": written}).settings.steps == 5_000_000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_as_people_save_them(encoding, newline):
    text = "env: CartPole-v1  # é\nsteps: 1e6\nlearner:\n  learning_rate: 3e-4\n  n_steps: 1_000\nreward.mask: no\n"
    Path("c.yaml").write_text(text, encoding, newline=newline)
    settings = make_plan(read_file("c.yaml")).settings
    assert (settings.steps, settings.learner["learning_rate"], settings.learner["n_steps"]) == (10**6, 3e-4, 1000)
    assert settings.reward.mask is False


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps: 1\nsteps: 2", "line 2: found duplicate key"),
        ("- a", "holds a list"),
        ("", "holds nothing"),
        ("a: !!python/name:os.getcwd", "not valid YAML"),
        ("a: &a [*a]", "more than"),
        pytest.param("#" * 2**21, "larger than 1 MB", id="huge"),
    ],
)
def test_bad_files_are_named(text, message):
    Path("c.yaml").write_text(text)
    with pytest.raises(DneError, match=message):
        read_file("c.yaml")


def test_later_layers_win_and_a_replaced_backend_takes_its_settings_along():
    stored = TASK | {"backend": {"name": "count", "resolution": 2}, "reward": {"alpha": 1, "phi": 0.5}}
    settings = make_plan(stored, {"backend": "rnd"}, read_assignment("reward.alpha=2")).settings
    assert (settings.backend["name"], settings.reward.alpha, settings.reward.phi) == ("rnd", 2, 0.5)
    assert make_plan(stored, {"backend": "count"}).settings.backend["resolution"] == 2


def test_a_runs_stored_settings_work_as_a_config():
    train("toys:Corridor-v0", backend="icm", agents=1, steps=64, learner=SMALL, out="a")
    train(config="a/settings.yaml", out="b")
    assert read_file("a/settings.yaml") == read_file("b/settings.yaml")


def test_a_factorys_stored_settings_ask_for_the_env():
    train(Corridor, agents=1, steps=64, learner=SMALL, out="a")
    with pytest.raises(DneError, match="the env must be an id"):
        train(config="a/settings.yaml")


def test_the_paper_preset_has_the_papers_numbers():
    settings = make_plan({"env": "MiniGrid-KeyCorridorS4R3-v0", "preset": "paper"}).settings
    reward, learner = settings.reward, settings.learner
    assert (settings.agents, settings.backend["name"], settings.episodic["name"]) == (3, "count", "none")
    assert (reward.sync_every, reward.own_weight, reward.alpha, reward.phi, reward.decay_limit) == (
        2048,
        0.07,
        0.1,
        0.98,
        42,
    )
    assert not (reward.standardise or reward.relative or settings.team.merge or settings.team.share_wins)
    assert not (learner["imitation"] or learner["recall"] or learner["scale_rewards"])
    assert (learner["envs"] * learner["n_steps"], learner["n_epochs"], learner["batch_size"]) == (2048, 4, 256)
    assert (learner["gamma"], learner["gae_lambda"], learner["clip_range"], learner["vf_coef"]) == (
        0.99,
        0.95,
        0.2,
        0.5,
    )
    assert (learner["learning_rate"], learner["max_grad_norm"], learner["network"]) == (3e-4, 1, "paper")


def test_wrappers_and_arguments_reach_the_env():
    wrappers = ["FlattenObservation", {"name": "gymnasium.wrappers:TimeLimit", "kwargs": {"max_episode_steps": 1}}]
    env = make_plan({"env": {"id": "toys:Corridor", "kwargs": {"length": 9}, "wrappers": wrappers}}).source.make()
    assert env.reset()[0].shape == (9,) and env.step(0)[3]


def test_help_imports_nothing_heavy():
    code = "import sys, dne_toolkit.cli; print({'torch', 'numba', 'pydantic'} & set(sys.modules))"
    assert python("-c", code).stdout == "set()\n"
