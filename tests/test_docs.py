"""The code in docs/ and examples/ runs, and the generated tables are current."""

import os
import re
from pathlib import Path

import pytest
from toys import ROOT, dne, python

from dne_toolkit import Board


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", ["README.md", "docs/wrappers.md", "docs/running.md", "docs/sunrise.md"])
def test_a_pages_python_runs(page):
    code = "\n".join(blocks(page, "python"))
    assert code
    Path("page.py").write_text(code.replace("learn(100_000)", "learn(200)"))
    python("page.py")


def test_the_plugin_tutorial_leads_to_a_working_backend():
    backend, test, neural, learner, _ = blocks("docs/plugins.md", "python")
    Path("distance.py").write_text(backend)
    Path("test_distance.py").write_text(test)
    Path("disagreement.py").write_text(neural)
    Path("cautious.py").write_text(learner)
    assert "9 passed" in python("-m", "pytest", "-q", "test_distance.py").stdout
    for command in blocks("docs/plugins.md", "sh"):
        if command.startswith(("dne run --backend d", "dne run --learner")):
            assert "Used up its steps" in dne(*command.split()[1:]).stdout


def test_example_wrap_an_env():
    assert "mean return" in python(ROOT / "examples/wrap_an_env.py", 2000).stdout
    assert Path("mountain-car/bonus.safetensors").exists()


def test_example_own_env():
    assert python(ROOT / "examples/own_env.py").stdout.endswith("reward: 1.0\n")


def test_example_optuna_search():
    pytest.importorskip("optuna")
    assert "best settings: {'alpha'" in python(ROOT / "examples/optuna_search.py", 2).stdout


def test_example_named_board(monkeypatch):
    monkeypatch.setenv("BOARD", f"example-{os.getpid()}")
    with Board(os.environ["BOARD"], agents=3) as board:
        python(ROOT / "examples/named_board.py", 3000)
        seat = board.join(0)  # keeps the first script's slot, and what it published, from the second
        assert "slot 1 heard from 1 peers" in python(ROOT / "examples/named_board.py", 3000).stdout
        seat.close()


def test_generated_tables_are_current():
    assert python(ROOT / "benchmarks/write_docs.py", "--check").stdout == ""
