"""A study's file, and its results beside it."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import xxhash
from pydantic import Field, JsonValue

from ..errors import InputError
from ..files import write_atomically
from ..runs.config import Config, merge, read_file
from ..settings import Names, Settings, validate


class StudySettings(Settings):
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """Run settings for the whole grid. A task's win over them, and a method's over a task's."""
    tasks: dict[str, dict[str, JsonValue]] = Field(min_length=1)
    """Run settings under each task's name."""
    methods: dict[str, dict[str, JsonValue]] = Field(default={"default": {}}, min_length=1)
    """Run settings under each method's name."""
    seeds: tuple[int, ...] = Field((0, 1, 2), min_length=1)
    episodes: int = Field(200, ge=1, le=100_000)
    """Episodes on the stock env that judge each saved policy."""
    metrics: Names = ()
    """Further metrics whose curves go into the results."""
    cores: int | None = Field(None, ge=1)
    """Cores for each run. Default: one for each agent, within the budget."""


@dataclass(frozen=True)
class Cell:
    task: str
    method: str
    seed: int
    config: Config
    key: str
    """Changes with the cell's settings, so that an edited cell runs again."""


class Study:
    def __init__(self, path: str | os.PathLike) -> None:
        self.settings = validate(StudySettings, read_file(path))
        self.path = Path(path).expanduser()
        self.results_path = self.path.with_suffix(".results.jsonl")

    def cells(self) -> Iterator[Cell]:
        """Seed by seed, so that an interrupted study has covered the whole grid thinly."""
        s = self.settings
        for seed, task, method in product(dict.fromkeys(s.seeds), s.tasks, s.methods):
            config = merge(s.settings, s.tasks[task], s.methods[method], {"seed": seed})
            identity = json.dumps([task, method, config, s.episodes, s.cores], sort_keys=True)
            yield Cell(task, method, seed, config, xxhash.xxh3_64_hexdigest(identity.encode()))

    def results(self) -> dict[str, dict[str, Any]]:
        """Every stored result, by its cell's key."""
        try:
            lines = self.results_path.read_bytes().splitlines() if self.results_path.exists() else []
            return {result["key"]: result for result in map(json.loads, filter(bytes.strip, lines))}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"cannot read the results in {self.results_path}: {error!r}") from error

    def store(self, result: dict[str, Any]) -> None:
        results = self.results() | {result["key"]: result}
        lines = (json.dumps(item, separators=(",", ":")) + "\n" for item in results.values())
        write_atomically(self.results_path, "".join(lines).encode())
