"""The local launcher. An agent's process stops when its lifeline closes, so it cannot outlive the supervisor."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import warnings
from contextlib import suppress
from typing import Any, NoReturn

from ..board import place
from ..board.shared import Board
from ..runs import defaults
from ..runs.plan import Plan
from .agent import Job
from .launcher import GRACE_SECONDS, pickled

# The path comes first, so that the job's modules are found as the supervisor found them.
_BOOT = (
    "import pickle, sys; job = open(int(sys.argv[1]), 'rb'); sys.path[:] = pickle.load(job); "
    f"from {__name__} import serve; work = pickle.load(job), pickle.load(job); job.close(); "
    "serve(*work, int(sys.argv[2]))"
)
_lifelines: set[int] = set()


def can_fork(device: str, threads: int) -> bool:
    """A fork saves seconds of imports, but locks, OpenMP pools and GPU contexts do not survive one."""
    return sys.platform == "linux" and device == "cpu" and threads == 1 and threading.active_count() == 1


class LocalLauncher:
    def __init__(self, plan: Plan) -> None:
        self.board: Any = Board(agents=plan.settings.agents)
        self.cores = max(defaults.cores() // plan.settings.agents, 1)

    def start(self, job: Job) -> "AgentProcess":
        return AgentProcess(job, self.board, can_fork(job.plan.settings.device, job.threads))

    def close(self) -> None:
        self.board.close()


class AgentProcess:
    def __init__(self, job: Job, board: Board, fork: bool) -> None:
        self._child: subprocess.Popen | None = None
        message = b"" if fork else pickle.dumps(sys.path) + pickled(job) + pickle.dumps(board)
        theirs, self._lifeline = os.pipe()
        _lifelines.add(self._lifeline)
        if fork:
            self.pid = _fork(job, board, theirs)
        else:
            with tempfile.TemporaryFile() as file:  # a pipe would hold the supervisor until the agent had read it
                file.write(message)
                file.seek(0)
                passed = [file.fileno(), theirs]
                command = [sys.executable, "-c", _BOOT, *map(str, passed)]
                # Threads that spin while they wait slow an agent tenfold once other work shares its cores.
                variables = {"OMP_WAIT_POLICY": "PASSIVE", **os.environ}
                self._child = subprocess.Popen(
                    command, pass_fds=passed, stdin=subprocess.DEVNULL, process_group=0, env=variables
                )
            self.pid = self._child.pid
        os.close(theirs)

    def ending(self) -> str | None:
        ended = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if not ended or not ended.si_status:
            return "" if ended else None
        return (
            f"it {'exited with status' if ended.si_code == os.CLD_EXITED else 'was killed by signal'} {ended.si_status}"
        )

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


def _fork(job: Job, board: Board, lifeline: int) -> int:
    sys.stdout.flush()
    sys.stderr.flush()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about BLAS's threads, which handle forks
        pid = os.fork()
    if pid == 0:
        os.setpgid(0, 0)
        for other in _lifelines:
            os.close(other)
        serve(job, board, lifeline)
    return pid


def serve(job: Job, board: Board, lifeline: int) -> NoReturn:
    """The whole life of the process. It has its own process group, so Ctrl-C reaches the supervisor alone."""
    stop, status, signalled = threading.Event(), 1, []

    def watch() -> None:
        os.read(lifeline, 1)
        stop.set()
        time.sleep(GRACE_SECONDS)
        os.killpg(0, signal.SIGKILL)

    def note(number: int, _: object) -> None:
        signalled.append(number)
        stop.set()

    try:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, note)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # it may print although it is not in the foreground
        gc.freeze()  # the collector need not walk all that was imported
        threading.Thread(target=watch, daemon=True).start()
        if job.run(board, stop):
            status = 128 + signalled[0] if signalled else 0  # it has not done its job, so it may be restarted
        place.leave_all()
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(status)
