"""The two launchers, and the bytes that a team moves over its board."""

import tempfile

import numpy as np
from costs import TASK, probe

from dne_toolkit import train
from dne_toolkit.board import log


def launcher_speed(launcher, seed):
    """A default team's steps/s once it is under way, and the seconds until then."""
    events = []
    with tempfile.TemporaryDirectory() as out:
        train(TASK, launcher=launcher, seed=seed, steps="1.2M", out=out, eval={"episodes": 1}, on_event=events.append)
    progress = [event for event in events if event["type"] == "progress"]
    first, last = (next(e for e in progress if e["total_steps"] >= steps) for steps in (100_000, 1_100_000))
    speed = (last["total_steps"] - first["total_steps"]) / (last["seconds"] - first["seconds"])
    return {"steps_per_second": speed, "start": progress[0]["seconds"]}


def board_traffic(agents, merge):
    """Bytes that an agent writes and reads for each of its steps, apart from what it sends the supervisor."""
    moved, write, unpack = np.zeros(2), log.FileWriter.write, log.unpack

    def counted_write(self, version, whole, parts):
        moved[0] += sum(map(len, parts)) * self._path.name.endswith(("novelty", "updates", "wins"))
        write(self, version, whole, parts)

    def counted_unpack(payload):
        moved[1] += len(payload)
        return unpack(payload)

    def finish(mark, steps):
        return dict(zip(("written", "read"), (moved - mark) / steps, strict=True))

    log.FileWriter.write, log.unpack = counted_write, counted_unpack
    return probe(moved.copy, finish, 4, 8, agents=agents, team={"merge": merge})
