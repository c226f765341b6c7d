from pathlib import Path

from toys import dne

from dne_toolkit.bench.study import Study

STUDY = """
settings: {agents: 1, steps: 256, learner.envs: 2}
tasks:
  corridor: {env: "toys:Corridor-v0"}
methods:
  plain: {backend: none}
seeds: [0, 1]
episodes: 5
"""


def test_a_study_runs_only_what_it_lacks():
    path = Path("study.yaml")
    path.write_text(STUDY)
    assert "2 of 2 runs to do" in dne("bench", path).stdout
    first = Study(path).results()
    assert {(r["seed"], r["total_steps"], r["final"]["episodes"]) for r in first.values()} == {(0, 256, 5), (1, 256, 5)}
    assert all(len(r["evaluations"]) == 10 and r["evaluations"][9] is not None for r in first.values())
    path.write_text(STUDY.replace("[0, 1]", "[0, 1, 2]"))
    assert "1 of 3 runs to do" in dne("bench", path).stdout
    assert first.items() < Study(path).results().items()


def test_a_mistake_in_any_cell_stops_the_study_before_it_starts():
    Path("study.yaml").write_text(STUDY.replace("methods:", "methods:\n  typo: {backend: cuont}"))
    done = dne("bench", "study.yaml", check=False)
    assert done.returncode == 1 and "corridor with typo: unknown backend" in done.stderr
    assert not Path("runs").exists()
