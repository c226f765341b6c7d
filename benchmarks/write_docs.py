"""Rewrites the tables between markers in docs/, from the settings and the stored results.

With --check it only prints the pages that are out of date.
"""

import json
import re
import sys
from functools import partial
from itertools import chain, groupby, pairwise
from operator import itemgetter
from pathlib import Path
from statistics import mean, median

import click

from dne_toolkit import registry
from dne_toolkit.bench.study import Study
from dne_toolkit.cli import main
from dne_toolkit.cli.listing import setting_rows, summary
from dne_toolkit.settings import EnvSettings, EvalSettings, LauncherSettings, RewardSettings, RunSettings, TeamSettings

HERE = Path(__file__).parent
MARKED = re.compile(r"(<!-- table: ([^>]+?) -->\n).*?(<!-- end -->)", re.DOTALL)
PAPER = {
    "KeyCorridorS4R3": "0.91 at 50M",
    "KeyCorridorS5R3": "0.90 at 50M",
    "KeyCorridorS6R3": "one layout only",
    "MultiRoom-N10-S10": "0.60 at 50M",
    "MultiRoom-N12-S10": "0.60 at 50M",
    "ObstructedMaze-2Dlhb-v1": "0.16 at 50M (v0)",
    "ObstructedMaze-1Q-v1": "0.39 at 50M (v0)",
    "ObstructedMaze-2Q-v1": "0.09 at 50M (v0)",
    "MyWayHome": "0.96 at 6M",
}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def grid(*names):
    """For each task and method of the studies: its settings, and its results seed by seed."""
    for name in names:
        study = Study(HERE / "studies" / f"{name}.yaml")
        results, order = study.results(), list(study.settings.tasks)
        cells = sorted((cell for cell in study.cells() if cell.key in results), key=lambda cell: order.index(cell.task))
        for task, group in groupby(cells, lambda cell: cell.task):
            in_task = list(group)
            for method in study.settings.methods:
                if own := [cell for cell in in_task if cell.method == method]:
                    yield task, method, own[0].config, [results[cell.key] for cell in own]


def each(runs, form):
    return ", ".join(form(run) for run in runs)


def spent(run):
    return run["best_steps" if run["solved"] else "total_steps"]


def steps(run, agents=1):
    text = f"{spent(run) / agents / 1e6:.2f}"
    return text if run["solved"] else f"({text})"


def returns(*names):
    """Steps and seconds in brackets are those of a run that never confirmed its target."""
    cells = list(grid(*names))
    methods, published = len({method for _, method, *_ in cells}) > 1, "hard" in names
    rows = [
        [
            task,
            *[method] * methods,
            config.get("target_return", "-"),
            each(
                runs,
                lambda run: (
                    f"{run['final']['return']:.3f}"
                    if abs(run["final"]["return"]) < 2
                    else f"{run['final']['return']:.1f}"
                ),
            ),
            each(runs, steps),
            each(runs, seconds),
            *[PAPER.get(task, "-")] * published,
        ]
        for task, method, config, runs in cells
    ]
    return table(
        ["Task", *["Method"] * methods, "Target", "Return", "Steps (M)", "Seconds", *["The paper"] * published], rows
    )


def score(value):
    return f"{value:.1f}" if abs(value) < 100 else f"{value:.0f}"


def scores(*names):
    """For studies that have no target, and compare returns after a fixed number of steps."""
    rows = []
    for task, method, _, runs in grid(*names):
        finals = [run["final"]["return"] for run in runs]
        rows.append([task, method, each(finals, score), *[score(median(finals))] * (len(runs) > 1)])
    return table(["Task", "Method", "Return", "Median"][: len(rows[0])], rows)


def evaluations(*names):
    tenths, rows = (2, 4, 7, 9), []
    for task, method, _, runs in grid(*names):
        curves = [run["evaluations"] for run in runs]
        points = [each([curve[tenth] for curve in curves], score) for tenth in tenths]
        rows.append([task, method, *points, score(mean(curve[-1] for curve in curves))])
        thousands = runs[0]["total_steps"] // 10_000
    spans = (f"{tenth * thousands}-{(tenth + 1) * thousands}k" for tenth in tenths)
    return table(["Task", "Method", *spans, "Mean at the end"], rows)


def coverage(name):
    rows = [
        [
            task,
            method,
            each(runs, lambda run: f"{run['coverage']['team']}"),
            f"{median(run['coverage']['team'] for run in runs):.0f}",
            f"{median(run['coverage']['overlap'] for run in runs):.2f}",
        ]
        for task, method, _, runs in grid(name)
    ]
    return table(["Task", "Method", "Cells that the team reached", "Median", "Median overlap"], rows)


def median_of(runs, value):
    """In brackets if half the runs or more never confirmed the target, which makes it a lower bound."""
    middle = median(map(value, runs))
    return f"{middle:.3g}" if 2 * sum(run["solved"] for run in runs) > len(runs) else f"({middle:.3g})"


def team(*names):
    cells = sorted((cell for name in names for cell in grid(name)), key=lambda cell: (cell[0], cell[2]["agents"]))
    wanted, rows = {task for task, *_ in grid(names[0])}, []
    for task, method, config, runs in (cell for cell in cells if cell[0] in wanted):
        agents = config["agents"]
        overlap = f"{median(run['coverage']['overlap'] for run in runs):.2f}" if agents > 1 else "-"
        rows.append(
            [
                task,
                method,
                each(runs, partial(steps, agents=agents)),
                median_of(runs, lambda run, agents=agents: spent(run) / agents / 1e6),
                f"{median(run['coverage']['team'] for run in runs):.0f}",
                overlap,
                f"{median(max(run['agent_returns']) for run in runs):.2f}",
                f"{median(min(run['agent_returns']) for run in runs):.2f}",
            ]
        )
    header = ["Steps per agent (M)", "Median", "Cells", "Overlap", "Best agent", "Worst agent"]
    return table(["Task", "Method", *header], rows)


def seconds(run):
    return ("{:.0f}" if run["solved"] else "({:.0f})").format(run["wall_seconds"])


def clock(name):
    rows = [
        [task, method, each(runs, seconds), median_of(runs, itemgetter("wall_seconds")), median_of(runs, millions)]
        for task, method, _, runs in grid(name)
    ]
    return table(["Task", "Method", "Seconds", "Median seconds", "Median steps (M)"], rows)


def millions(run):
    return spent(run) / 1e6


def methods(*names):
    """A row for each method, with the tasks side by side."""
    rows, header = {}, {}
    for task, method, _, runs in (cell for name in names for cell in grid(name)):
        rows.setdefault(method, [method]).extend([each(runs, steps), each(runs, seconds)])
        header[task] = [f"{task}: steps (M)", "Seconds"]
    return table(["Method", *chain(*header.values())], rows.values())


def goals(name):
    def phases(run, column):
        values = [point[column] for point in run["curve"] if point[column]]
        quarters = pairwise(len(values) * quarter // 4 for quarter in range(5))
        return ", ".join(f"{median(values[start:end]):.0f}" for start, end in quarters)

    rows = [[run["seed"], phases(run, 3), phases(run, 4)] for *_, runs in grid(name) for run in runs]
    return table(["Seed", "t* in each quarter of the run", "Steps that a reached goal took"], rows)


def speed(section, case=None, **where):
    rows = json.loads((HERE / "speed/results.json").read_text()).get(section, [])
    return [row for row in rows if case in (None, row["case"]) and where.items() <= row.items()]


def like_for_like():
    def outside_env(row):
        return row["steps_per_second"] / (1 - row["env_share"])

    rows, tasks = [], ["minigrid", "vector", "doom"]
    for ours in sorted(
        speed("like_for_like", "like_for_like"), key=lambda r: (tasks.index(r["task"]), r["envs"], r["backend"])
    ):
        same = speed("like_for_like", "script", task=ours["task"], envs=ours["envs"])
        others = {row["through"]: row for row in same if row["backend"] in (None, ours["backend"])}
        peer = others["peer"]
        ways = ("stock", "peer", "DivideAndExplore", "VectorDivideAndExplore", "VecDivideAndExplore")
        speeds = [f"{row['steps_per_second']:,.0f}" if row else "-" for row in (*map(others.get, ways), ours)]
        ratios = ours["steps_per_second"] / peer["steps_per_second"], outside_env(ours) / outside_env(peer)
        rows.append([ours["task"], ours["envs"], ours["backend"], *speeds, *(f"{ratio:.1f}x" for ratio in ratios)])
    header = ["Stock PPO", "Peer", "Single wrapper", "Vector wrapper", "Vec wrapper", "`train`", "`train` / peer"]
    return table(["Env", "Envs", "Bonus", *header, "Outside the env"], rows)


def time_to_solve():
    rows = []
    for task in sorted({row["task"] for row in speed("defaults", "peer_defaults")}):
        ours = [row for row in speed("defaults", "command", task=task) if "target" in row]
        seconds = each(ours, lambda row: ("{:.1f}" if row["solved"] else "({:.1f})").format(row["seconds"]))
        rows.append(
            [task, "`dne run --backend count`", seconds, "", f"{median(r['steps_per_second'] for r in ours):,.0f}"]
        )
        for row in sorted(speed("defaults", "peer_defaults", task=task), key=lambda row: row["backend"] or ""):
            name = f"SB3 + RLeXplore {row['backend']}" if row["backend"] else "SB3, no bonus"
            seconds = f"{row['seconds']:.1f}" if row["solved"] else f"not in {row['cap']:.0f}"
            rows.append([task, name, seconds, f"{row['return']:.2f}", f"{row['steps_per_second']:,.0f}"])
    return table(["Task", "Method", "Seconds to the target", "Last return", "Steps/s"], rows)


def default_speed():
    rows = [
        [row["task"], row["backend"], row["steps"], f"{row['steps_per_second']:,.0f}", f"{row['first_rollout']:.1f}"]
        for row in speed("defaults", "command")
        if "target" not in row
    ]
    return table(["Env", "Backend", "Steps", "Steps/s", "Seconds to the first update"], rows)


def ensemble_speed():
    rows = [
        [
            row["task"],
            "float32" if row["float32"] else "bfloat16",
            row["beta"],
            *(f"{value:.1f}" for value in (row["ours"], row["sb3"], row["sb3"] / row["ours"])),
        ]
        for row in speed("sunrise")
    ]
    return table(["Env", "Products in", "beta", "SunriseSAC", "SB3", "Times faster"], sorted(rows))


def launchers():
    rows = [
        [name, each(runs, lambda row: f"{row['steps_per_second']:,.0f}"), each(runs, lambda row: f"{row['start']:.1f}")]
        for name in ("local", "ray")
        if (runs := speed("clusters", launcher=name))
    ]
    return table(["Launcher", "Steps/s under way", "Seconds to the first update"], rows)


def traffic():
    rows = [
        [row["agents"], "on" if row["merge"] else "off", f"{row['written']:.0f}", f"{row['read']:.0f}"]
        for row in speed("clusters", "board_traffic")
    ]
    return table(["Agents", "Merged updates", "Written", "Read"], rows)


def own_costs():
    forms = {
        "help_time": ("`dne --help`", "{seconds:.2f} s"),
        "wrapper_step": ("The single-env wrapper's step: {backend} on {task}", "{microseconds:.1f} µs"),
        "memory_growth": (
            "An agent's memory with {backend}, at 300k and at 3M steps",
            "{usual:.0f} MB, {tenfold:.0f} MB",
        ),
        "time_shares": ("A default agent's time on {task}", "{env:.0%} env, {products:.0%} matrix products"),
    }
    rows = [[text.format(**row) for text in form] for case, form in forms.items() for row in speed("own_costs", case)]
    for row in speed("own_costs", "board_share"):
        size = (
            f"{row['states']:,} states in each table"
            if "states" in row
            else f"a model of {row['parameters']:,.0f} parameters"
        )
        rows.append(
            [f"Board traffic with {size}", f"{row['share']:.1%} of the loop; novelty is {row['novelty_share']:.1%}"]
        )
        if "states" in row:
            rows.append(
                ["Memory for each counted state in each agent, board included", f"{row['bytes_per_state']:.0f} bytes"]
            )
    for backend in ("count", "rnd"):
        sizes = speed("own_costs", "team_size", backend=backend)
        title = f"CPU time of a step with {backend}, in teams of {each(sizes, lambda row: str(row['agents']))}"
        rows.append([title, each(sizes, lambda row: f"{row['microseconds']:.1f}") + " µs"])
    return table(["Cost", "Measured"], sorted(rows))


def settings_table(rows):
    return table(["Setting", "Default", "Meaning"], [[f"`{n}`", f"`{d}`" if d else "", text] for n, d, text in rows])


def core_settings():
    sections = {
        "": RunSettings,
        "env": EnvSettings,
        "reward": RewardSettings,
        "team": TeamSettings,
        "launcher": LauncherSettings,
        "eval": EvalSettings,
    }
    return settings_table(row for name, model in sections.items() for row in setting_rows(model, name) if row[2])


def plugin_settings(kind):
    """Each setting once, with the plugins that have it."""
    owners = {}
    for name, (entry,) in sorted(registry.entries(kind).items()):
        for row in setting_rows(entry.cls.Settings, kind) if "(dne-toolkit " in entry.origin else ():
            owners.setdefault(row, []).append(name)
    everyone = max(map(len, owners.values())) if kind == "learner" else None
    return settings_table(
        (*row[:2], row[2] + (f" ({', '.join(names)})" if len(names) != everyone else ""))
        for row, names in owners.items()
    )


def backends():
    entries = [entry for _, (entry,) in sorted(registry.entries("backend").items()) if "(dne-toolkit " in entry.origin]
    rows = [[f"`{e.cls.name}`", "episodic" if e.cls.episodic else "lifelong", summary(e.cls)] for e in entries]
    return table(["Backend", "Kind", "Score"], rows)


def commands():
    root = click.Context(main, info_name="dne", terminal_width=110)
    helps = (click.Context(command, root, name).get_help() for name, command in main.commands.items())
    return "".join(f"```text\n{text}\n```\n" for text in helps)


def fill(match):
    name, *arguments = match[2].split()
    return match[1] + globals()[name](*arguments) + match[3]


if __name__ == "__main__":
    for page in sorted((HERE.parent / "docs").glob("*.md")):
        text = page.read_text("utf-8")
        if (filled := MARKED.sub(fill, text)) != text:
            print(page.name) if "--check" in sys.argv else page.write_text(filled, "utf-8")
