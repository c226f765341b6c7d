"""Where agents run: what the supervisor needs from a launcher."""

from typing import Protocol

import cloudpickle

from ..board.protocol import Place
from ..errors import InputError
from .agent import Job

GRACE_SECONDS = 7.0  # for an agent to stop and hand over its checkpoint


class Handle(Protocol):
    def ending(self) -> str | None:
        """None while the agent runs, then "" if it did its job, or else how it ended."""

    def ask_to_stop(self) -> None: ...

    def kill(self) -> None:
        """End it and all that it started."""


class Launcher(Protocol):
    board: Place
    cores: int
    """For each agent."""

    def start(self, job: Job) -> Handle: ...

    def close(self) -> None: ...


def pickled(job: Job) -> bytes:
    try:
        return cloudpickle.dumps(job)
    except Exception as error:
        raise InputError(f"the env, backend and callbacks must be picklable to reach the agents: {error}") from error
