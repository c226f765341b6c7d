"""Starts the agents, watches and evaluates them, and writes the run directory."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from .. import registry
from ..backend import Arrays
from ..board.shared import Board
from ..errors import DneError
from ..runs import defaults
from ..runs.directory import RunDirectory
from ..runs.metrics import MetricsLog
from ..runs.plan import Plan
from ..runs.policy import Policy
from ..runs.result import Result
from . import messages
from .agent import Job
from .coverage import Coverage
from .judge import Judge, rest
from .process import GRACE_SECONDS, AgentProcess, can_fork
from .signals import deferred_signals

Event = dict[str, Any]
_POLL_SECONDS = 0.05
_LOG_SECONDS = 0.5


class _Best(NamedTuple):
    agent: int
    mean: float
    trained: float  # the agent's recent training return at the time
    steps: int


class _Interrupted(Exception):
    pass


class Supervisor:
    def __init__(self, plan: Plan, policy: Policy, run: RunDirectory, listener: Callable[[Event], None], began: float):
        self._plan, self._run, self._listener, self._began = plan, run, listener, began
        self._judge, self._log = Judge(plan, policy, self._pulse), MetricsLog(run.path)
        self._slots = range(plan.settings.agents)
        self._progress: list[Event] = [{"steps": 0, "metrics": {}} for _ in self._slots]
        self._logged = [(-math.inf, 0) for _ in self._slots]  # when, and at which step
        self._policies: dict[int, Arrays] = {}
        self._agents: list[AgentProcess] = []
        self._best: _Best | None = None
        self._solved = False
        self._polled = -math.inf

    def run(self) -> Result:
        stopped_by = "failure"
        with ExitStack() as stack:
            self._signals = stack.enter_context(deferred_signals())
            board = stack.enter_context(Board(agents=len(self._slots)))
            stack.callback(self._judge.close)
            stack.callback(self._kill_agents)
            self._start_agents(board)
            self._seat = stack.enter_context(closing(board.watch()))
            self._coverage = Coverage(self._seat) if self._plan.settings.track_states else None
            try:
                self._emit({"type": "start", "directory": str(self._run.path), "settings": self._run.settings()})
                stopped_by = self._supervise()
            except _Interrupted:
                stopped_by = "interrupt"
            finally:
                result = self._finish(stopped_by)
        return result

    def _start_agents(self, board: Board) -> None:
        settings = self._plan.settings
        share = max(defaults.cores() // settings.agents, 1)
        # Small matrices gain nothing from more threads; convolutions do.
        threads = settings.team.threads or (share if self._plan.blueprint.layout.images else 1)
        fork = can_fork(settings.device, threads)
        for slot in self._slots:
            self._agents.append(AgentProcess(Job(self._plan, board, slot, threads), fork))
        for agent in self._agents:
            agent.begin()

    def _supervise(self) -> str:
        target = self._plan.settings.target_return
        ended, took = time.monotonic(), 0.0
        while any(agent.status() is None for agent in self._agents):
            time.sleep(_POLL_SECONDS)
            self._pulse()
            leader = self._leader()
            recent = self._recent_return(leader)
            if recent > -math.inf and time.monotonic() - ended >= rest(took, recent, target):
                began = time.monotonic()
                if self._evaluate(leader):
                    return "target"
                ended = time.monotonic()
                took = ended - began
        self._pulse(now=True)
        return "target" if self._evaluate(self._leader(), last=True) else "steps"

    def _pulse(self, now: bool = False) -> None:
        """Keep up with the agents. Evaluation calls this too, so that a long one hides nothing."""
        if self._signals:
            raise _Interrupted
        if now or time.monotonic() - self._polled >= _POLL_SECONDS:
            self._polled = time.monotonic()
            self._read_progress()
            self._log_progress()
            for slot, agent in enumerate(self._agents):
                if status := agent.status():
                    failure = messages.receive(self._seat, messages.FAILURE, slot)
                    how = f"it was killed by signal {-status}" if status < 0 else f"it exited with status {status}"
                    raise DneError(f"agent {slot} failed: {failure['text'] if failure else how}")

    def _read_progress(self) -> None:
        for slot in self._slots:
            self._progress[slot] = messages.receive(self._seat, messages.PROGRESS, slot) or self._progress[slot]

    def _log_progress(self, flush: bool = False) -> None:
        for slot, progress in enumerate(self._progress):
            when, steps = self._logged[slot]
            if progress["steps"] > steps and (flush or time.monotonic() - when >= _LOG_SECONDS):
                self._logged[slot] = time.monotonic(), progress["steps"]
                if self._coverage:
                    progress["metrics"] |= self._coverage.metrics(slot)
                self._emit({"type": "progress", "agent": slot, **progress})

    def _evaluate(self, slot: int, last: bool = False) -> bool:
        arrays, steps, trained = self._policy(slot), self._total_steps(), self._recent_return(slot)
        if arrays is None:
            return False
        result, self._solved = self._judge.assess(arrays, last)
        self._emit(
            {"type": "evaluation", "agent": slot, "policy_steps": steps, "solved": self._solved, **result.summary()}
        )
        # One lucky evaluation must not stand for good, so a later policy loses only if training agrees.
        if self._solved or not self._best or result.mean >= self._best.mean or trained >= self._best.trained:
            self._keep(_Best(slot, result.mean, trained, steps), arrays)
        return self._solved

    def _keep(self, best: _Best, arrays: Arrays) -> None:
        self._run.write_policy(arrays)
        self._best = best

    def _finish(self, stopped_by: str) -> Result:
        for agent in self._agents:
            agent.ask_to_stop()
        deadline = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline and any(agent.status() is None for agent in self._agents):
            time.sleep(0.005)
        self._read_progress()
        for slot in self._slots:
            if (arrays := self._policy(slot)) is not None:
                self._run.write_policy(arrays, slot)
        leader, steps = self._leader(), self._total_steps()
        recent = self._recent_return(leader)
        # With no time to evaluate, the training return tells whether the leader has passed the best.
        unjudged = stopped_by in ("interrupt", "failure") and leader in self._policies
        if unjudged and (not self._best or recent > self._best.trained):
            self._keep(_Best(leader, recent, recent, steps), self._policies[leader])
        seconds, best = time.monotonic() - self._began, self._best
        result = Result(
            directory=self._run.path,
            solved=self._solved,
            stopped_by=stopped_by,
            total_steps=steps,
            wall_seconds=round(seconds, 2),
            steps_per_second=round(steps / seconds, 1),
            best_agent=best.agent if best else None,
            best_return=best.mean if best and best.mean > -math.inf else None,
            best_steps=best.steps if best else None,
            coverage=self._coverage.summary() if self._coverage else None,
        )
        self._run.write_json("summary.json", result.summary())
        self._log_progress(flush=True)  # only now, as a closed terminal must not cost the policies
        self._emit({"type": "end", "directory": str(self._run.path), **result.summary()})
        return result

    def _kill_agents(self) -> None:
        for agent in self._agents:
            agent.kill()

    def _policy(self, slot: int) -> Arrays | None:
        for update in self._seat.read(messages.POLICY, slot):
            self._policies[slot] = update.arrays
        return self._policies.get(slot)

    def _recent_return(self, slot: int) -> float:
        return self._progress[slot]["metrics"].get("return", -math.inf)

    def _leader(self) -> int:
        return max(self._slots, key=lambda slot: (self._recent_return(slot), self._progress[slot]["steps"]))

    def _total_steps(self) -> int:
        return sum(progress["steps"] for progress in self._progress)

    def _emit(self, event: Event) -> None:
        event = {**event, "total_steps": self._total_steps(), "seconds": round(time.monotonic() - self._began, 3)}
        if event["type"] in ("progress", "evaluation"):
            self._log.write(event)
        self._listener(event)
        registry.announce(event)
