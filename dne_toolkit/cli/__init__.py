"""The `dne` command. Each command imports the library itself, so that help comes at once."""

import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any

import click

from ..errors import DneError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        # For `--env module:Id`; last, so that it hides no installed package. A downloaded run's files are no modules.
        if not any((folder / "run.json").exists() for folder in (Path.cwd(), *Path.cwd().parents)):
            sys.path.append(os.getcwd())
        try:
            return super().invoke(ctx)
        except DneError as error:
            raise click.ClickException(str(error)) from error
        except click.UsageError as error:
            error.ctx = None  # one line, with no usage above it
            raise
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="dne-toolkit")
def main() -> None:
    """Solve sparse-reward tasks with a Divide-and-Explore team."""


def _launcher_options(command: Any) -> Any:
    launcher = click.option("--launcher", metavar="NAME", help="local or ray.  [default: local]")
    return launcher(click.option("--address", metavar="A", help="A Ray cluster.  [default: start one here]")(command))


@main.command()
@click.option("--env", metavar="ID", help="A Gymnasium id, or module:Id.  [default: a small MiniGrid task]")
@click.option("--backend", metavar="NAME", help="The novelty backend: see `dne plugins`. Also none, or FILE.py.")
@click.option("--learner", metavar="NAME", help="See `dne plugins`.  [default: ppo]")
@click.option("--agents", metavar="N", help="Learner processes.  [default: 3, or 2 on at most 2 cores]")
@click.option("--steps", metavar="TOTAL", help="Env steps summed over the agents, as in 500k or 1e6.  [default: 5M]")
@click.option("--target-return", metavar="R", help="Stop once an evaluation on fresh seeds confirms this return.")
@click.option("--seed", metavar="S", help="[default: 0]")
@click.option("--out", metavar="DIR", help="A new or empty directory.  [default: runs/DATE-TIME]")
@click.option("--preset", metavar="NAME", help="paper: the paper's settings. coverage: no env reward; count states.")
@click.option("--config", metavar="FILE", help="Settings in YAML. Options win over it.")
@click.option("--set", "assignments", metavar="KEY=VALUE", multiple=True, help="Any setting, as in reward.alpha=0.01.")
@click.option("--env-arg", "env_arguments", metavar="KEY=VALUE", multiple=True, help="A keyword argument of gym.make.")
@click.option("--wrapper", "wrappers", metavar="MODULE:CLASS", multiple=True, help="A wrapper around the env.")
@click.option("--device", metavar="D", help="A torch device.  [default: cpu]")
@_launcher_options
def run(assignments: tuple[str], env_arguments: tuple[str], wrappers: tuple[str], address: str, **options: Any) -> None:
    """Train a team, and save its best policy."""
    began = time.monotonic()
    from ..runs.config import merge, read_assignment
    from ..team.api import train
    from .display import display

    settings = merge(
        {"launcher.address": address} if address else {},
        {"env.wrappers": wrappers} if wrappers else {},
        *({"env.kwargs": read_assignment(argument)} for argument in env_arguments),
        *map(read_assignment, assignments),
    )
    with display() as show:
        train(settings=settings, on_event=show, began=began, **options)


@main.command()
@click.argument("directory", metavar="DIR")
@click.option("--steps", metavar="TOTAL", help="A new total, which extends a finished run.")
@click.option("--target-return", metavar="R", help="A new target.")
@click.option("--device", metavar="D", help="Another torch device.")
@click.option("--set", "assignments", metavar="KEY=VALUE", multiple=True, help="A setting that may change, as eval.*.")
@_launcher_options
def resume(directory: str, assignments: tuple[str], address: str, **options: Any) -> None:
    """Continue a run from its checkpoints."""
    began = time.monotonic()
    from ..runs.config import merge, read_assignment
    from ..team import api
    from .display import display

    settings = merge({"launcher.address": address} if address else {}, *map(read_assignment, assignments))
    with display() as show:
        api.resume(directory, settings=settings, on_event=show, began=began, **options)


@main.command("eval")
@click.argument("directory", metavar="DIR")
@click.option("--episodes", default=200, show_default=True)
@click.option("--agent", type=int, help="Play this agent's last policy instead of the best one.")
@click.option("--env", metavar="ID", help="Play in this env instead of the run's own.")
@click.option("--seed", type=click.IntRange(0, 2**63), help="The first env seed.  [default: one that no run trains on]")
@click.option("--deterministic/--sampled", default=None, help="The likeliest action, or a draw.  [default: the run's]")
@click.option("--learner", metavar="FILE", help="The run's learner, if that is a file.")
@click.option("--video", metavar="FILE", help="Record up to 3 episodes as .mp4, .webm or .gif.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def evaluate(directory: str, as_json: bool, **options: Any) -> None:
    """Play a run's best policy on fresh seeds of the stock env."""
    from ..team import playback

    given = {name: value for name, value in options.items() if value is not None}
    summary = playback.evaluate(directory, **given).summary()
    line = (
        "mean return {return:.4g} ± {error:.2g} (standard error) over {episodes} episodes; "
        "mean length {length:.1f}; {rewarded:.0%} had a positive return"
    )
    click.echo(json.dumps(summary) if as_json else line.format_map(summary))


@main.command()
@click.argument("directory", metavar="DIR")
@click.option("--out", metavar="FILE", help="[default: DIR/report.html]")
@click.option("--dims", nargs=2, metavar="X Y", help="The heatmaps' dimensions, by number or name.  [default: 0 1]")
def report(directory: str, **options: Any) -> None:
    """Write a page of a run's curves, heatmaps and known failures, also while it is going."""
    from ..pages import single

    click.echo(single.report(directory, **options))


@main.command()
@click.argument("directories", metavar="DIR...", nargs=-1, required=True)
@click.option("--out", metavar="FILE", default="comparison.html", show_default=True, help="The CSV files go beside it.")
def compare(directories: tuple[str], out: str) -> None:
    """Group runs by task and method, and write their curves and times to the target as a page and as CSV."""
    from ..pages import comparison

    click.echo("\n".join(map(str, comparison.compare(*directories, out=out))))


@main.command()
@click.argument("file")
@click.option("--cores", type=click.IntRange(min=1), help="Cores to use at once.  [default: all]")
@click.option("--work", type=click.Path(path_type=Path), help="Where the runs go.  [default: runs/bench-NAME]")
def bench(file: str, cores: int | None, work: Path | None) -> None:
    """Run a study's grid of tasks, methods and seeds, except what has finished."""
    from ..bench.runner import run_study
    from ..bench.study import Study

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the running cells are stopped too
    study = Study(file)
    run_study(study, cores, work or Path("runs", f"bench-{study.path.stem}"), click.echo)
    click.echo(f"The results are in {study.results_path}")


@main.command()
def plugins() -> None:
    """List backends, learners and env adapters, with their origins and settings."""
    from .listing import plugin_lines

    click.echo("\n".join(plugin_lines()))


@main.command("new-plugin")
@click.argument("name")
@click.option("--dir", "path", type=click.Path(path_type=Path), help="The package's directory.  [default: dne-NAME]")
def new_plugin(name: str, path: Path | None) -> None:
    """Write a backend package that installs, passes its tests and runs."""
    from .scaffold import write_plugin

    click.echo(write_plugin(name, path))
