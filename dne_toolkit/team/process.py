"""An agent's process. It stops when its lifeline closes, so it cannot outlive the supervisor."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
import warnings
from contextlib import suppress
from typing import NoReturn

import cloudpickle

from ..errors import InputError
from .agent import Job

GRACE_SECONDS = 5.0
# The path comes first, so that the job's modules are found as the supervisor found them.
_BOOT = (
    "import os, pickle, sys; job = open(int(sys.argv[1]), 'rb'); sys.path[:] = pickle.load(job); "
    f"from {__name__} import serve; serve(pickle.load(job), job.fileno())"
)
_lifelines: set[int] = set()


def can_fork(device: str, threads: int) -> bool:
    """A fork saves seconds of imports, but locks, OpenMP pools and GPU contexts do not survive one."""
    return sys.platform == "linux" and device == "cpu" and threads == 1 and threading.active_count() == 1


class AgentProcess:
    def __init__(self, job: Job, fork: bool) -> None:
        self._status: int | None = None
        self._child: subprocess.Popen | None = None
        self._unsent = b"" if fork else pickle.dumps(sys.path) + _pickled(job)
        theirs, self._lifeline = os.pipe()
        _lifelines.add(self._lifeline)
        if fork:
            self.pid = _fork(job, theirs)
        else:
            command = [sys.executable, "-c", _BOOT, str(theirs)]
            self._child = subprocess.Popen(command, pass_fds=[theirs], stdin=subprocess.DEVNULL, process_group=0)
            self.pid = self._child.pid
        os.close(theirs)

    def begin(self) -> None:
        """Hand over the job. Apart from starting, so that all agents import at the same time."""
        with suppress(BrokenPipeError), open(self._lifeline, "wb", closefd=False) as pipe:
            pipe.write(self._unsent)

    def status(self) -> int | None:
        """None while it runs, then its exit code, or minus the signal that ended it."""
        if self._status is None and (ended := os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
            self._status = ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status
        return self._status

    def ask_to_stop(self) -> None:
        if self._lifeline in _lifelines:
            _lifelines.remove(self._lifeline)
            os.close(self._lifeline)
            self._lifeline = -1

    def kill(self) -> None:
        """End it and all that its envs started. It is reaped only here, so its id is still its own."""
        self.ask_to_stop()
        for send in (os.killpg, os.kill):
            with suppress(ProcessLookupError, PermissionError):
                send(self.pid, signal.SIGKILL)
        if self._child:
            self._child.wait()
        else:
            os.waitpid(self.pid, 0)


def _pickled(job: Job) -> bytes:
    try:
        return cloudpickle.dumps(job)
    except Exception as error:
        raise InputError(f"the env, backend and callbacks must be picklable to reach the agents: {error}") from error


def _fork(job: Job, lifeline: int) -> int:
    sys.stdout.flush()
    sys.stderr.flush()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about BLAS's threads, which handle forks
        pid = os.fork()
    if pid == 0:
        os.setpgid(0, 0)
        for other in _lifelines:
            os.close(other)
        serve(job, lifeline)
    return pid


def serve(job: Job, lifeline: int) -> NoReturn:
    """The whole life of the process. It has its own process group, so Ctrl-C reaches the supervisor alone."""
    stop, succeeded = threading.Event(), False

    def watch() -> None:
        os.read(lifeline, 1)
        stop.set()
        time.sleep(GRACE_SECONDS)
        os.killpg(0, signal.SIGKILL)

    try:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # it may print although it is not in the foreground
        gc.freeze()  # the collector need not walk all that was imported
        threading.Thread(target=watch, daemon=True).start()
        succeeded = job.run(stop)
        job.board.close()
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(0 if succeeded else 1)
