"""A run's events, as JSON lines and for TensorBoard."""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from ..errors import DneError, InputError

_FILE = "metrics.jsonl"


class _Appender:
    """Appends whole records: one that does not fit on the disk is taken back."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def write(self, record: bytes) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab", buffering=0) as file:
                end = file.tell()
                if file.write(record) != len(record):
                    file.truncate(end)
                    raise OSError(0, "No space left on device")
        except OSError as error:
            raise DneError(f"cannot write {self._path}: {error.strerror}") from error


class MetricsLog:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._lines = _Appender(path := directory / _FILE)
        if path.exists():  # a power cut may have left half a line
            os.truncate(path, path.read_bytes().rfind(b"\n") + 1)

    def write(self, event: dict[str, Any]) -> None:
        self._lines.write(json.dumps(event).encode() + b"\n")
        if event["type"] == "fault":
            return
        evaluation = event["type"] == "evaluation"
        numbers = {"eval/return": event["return"]} if evaluation else event["metrics"]
        summary = Summary(value=[Summary.Value(tag=tag, simple_value=value) for tag, value in numbers.items()])
        record = Event(wall_time=time.time(), step=event["total_steps"], summary=summary)
        curve = "evaluation" if evaluation else f"agent-{event['agent']}"
        path = self._directory / "tensorboard" / curve / "events.out.tfevents.0"
        RecordWriter(_Appender(path)).write(record.SerializeToString())


def read_events(directory: Path) -> Iterator[dict[str, Any]]:
    """The events so far. A line that is still being written is left out."""
    if (directory / _FILE).exists():
        with (directory / _FILE).open("rb") as lines:
            try:
                yield from (json.loads(line) for line in lines if line.endswith(b"\n"))
            except ValueError as error:
                raise InputError(f"{directory / _FILE} is damaged: {error}") from error


class Past(NamedTuple):
    """Where a run's log ends."""

    seconds: float
    progress: dict[int, dict[str, Any]]
    """The last progress event of each agent that has one."""


def read_past(directory: Path) -> Past:
    seconds, progress = 0.0, {}
    for event in read_events(directory):
        seconds = event["seconds"]
        if event["type"] == "progress":
            progress[event["agent"]] = event
    return Past(seconds, progress)
