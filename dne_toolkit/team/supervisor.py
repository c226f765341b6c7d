"""Runs a team: it evaluates the leader, keeps the best policy, and logs."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing

from .. import registry
from ..backend import Arrays
from ..errors import DneError
from ..runs.directory import RunDirectory
from ..runs.metrics import MetricsLog, Past
from ..runs.plan import Plan
from ..runs.policy import Policy
from ..runs.result import Result
from . import messages
from .best import Best
from .coverage import Coverage
from .judge import Judge, rest
from .launcher import Launcher
from .roster import Agent, Event, Roster
from .signals import deferred_signals

_POLL_SECONDS = 0.05
_LOG_SECONDS, _SLOWEST_LOG_SECONDS = 0.5, 10


class _Interrupted(Exception):
    pass


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


class Supervisor:
    def __init__(
        self, plan: Plan, policy: Policy, run: RunDirectory, past: Past, listener: Callable[[Event], None], began: float
    ) -> None:
        self._plan, self._run, self._listener, self._target = plan, run, listener, plan.settings.target_return
        self._judge, self._log = Judge(plan, policy, self._pulse), MetricsLog(run.path)
        self._past, self._began = past, began - past.seconds
        stored = run.read_json("policies/best.json")
        self._best = Best(*(stored.get(name) for name in Best._fields)) if stored else None  # type: ignore[arg-type]
        if self._best and self._best.target != self._target:
            self._best = self._best._replace(solved=False)
        self._extends = bool(self._best and self._best.solved)  # a solved run that goes on does not stop again
        self._polled = -math.inf

    def run(self, launcher: Launcher) -> Result:
        stopped_by = "failure"
        with ExitStack() as stack:
            self._signals = stack.enter_context(deferred_signals())
            stack.callback(launcher.close)  # before a deferred signal ends the process
            stack.callback(self._judge.close)
            roster = stack.enter_context(closing(Roster(self._plan, launcher, self._run, self._past, self._emit)))
            self._roster, self._logged = roster, [(-math.inf, agent.steps) for agent in roster.agents]
            self._coverage = Coverage(roster.seat) if self._plan.settings.track_states else None
            roster.start()
            try:
                self._emit({"type": "start", "directory": str(self._run.path), "settings": self._run.settings()})
                if not self._past.seconds and (drawing := self._plan.source.map()):
                    self._run.write_json("map.json", drawing)
                stopped_by = self._supervise()
            except _Interrupted:
                stopped_by = "interrupt"
            finally:
                result = self._finish(stopped_by)
        return result

    def _supervise(self) -> str:
        roster, target = self._roster, None if self._extends else self._target
        ended, took, judged, seen = time.monotonic(), 0.0, 0, 0
        while roster.running:
            time.sleep(_POLL_SECONDS)
            self._pulse()
            leader, began = roster.leader(), time.monotonic()
            pause = min((agent.pause for agent in roster.running), default=0)
            if self._plan.settings.team.lockstep:
                due = pause > judged
            else:
                new = leader.recent_return > -math.inf and roster.total_steps > seen
                due = new and began - ended >= rest(took, leader.recent_return, target)
            if due:
                seen = roster.total_steps
                if self._evaluate(leader) and not self._extends:
                    return "target"
                ended = time.monotonic()
                took, judged = ended - began, pause
                messages.send(roster.seat, messages.VERDICT, {"count": judged})
        if all(agent.faults > self._plan.settings.team.restarts for agent in roster.agents):
            raise DneError(roster.failure)
        if self._evaluate(roster.leader(), last=True) and not self._extends:
            return "target"
        if roster.failure:
            raise DneError(roster.failure)
        return "steps"

    def _pulse(self) -> None:
        """Keep up with the agents. Evaluation calls this too, so that a long one hides nothing."""
        if self._signals:
            raise _Interrupted
        if time.monotonic() - self._polled >= _POLL_SECONDS:
            self._polled = time.monotonic()
            self._roster.poll()
            self._log_progress()

    def _log_progress(self, flush: bool = False) -> None:
        # A long run logs less often, so that its log stays quick to read.
        pause = min(max(_LOG_SECONDS, (time.monotonic() - self._began) / 1000), _SLOWEST_LOG_SECONDS)
        for agent in self._roster.agents:
            when, steps = self._logged[agent.slot]
            if agent.steps > steps and (flush or not agent.handle or time.monotonic() - when >= pause):
                self._logged[agent.slot] = time.monotonic(), agent.steps
                metrics = agent.metrics | (self._coverage.metrics(agent.slot) if self._coverage else {})
                self._emit({"type": "progress", "agent": agent.slot, "steps": agent.steps, "metrics": metrics})

    def _evaluate(self, agent: Agent, last: bool = False) -> bool:
        arrays, steps, trained = self._roster.policy(agent), self._roster.total_steps, agent.recent_return
        if arrays is None:
            return False
        result, solved = self._judge.assess(arrays, last)
        self._emit(
            {"type": "evaluation", "agent": agent.slot, "policy_steps": steps, "solved": solved, **result.summary()}
        )
        error = result.error if len(result.returns) > 1 else None
        judged = Best(agent.slot, result.mean, error, _finite(trained), steps, solved, self._target)
        if judged.replaces(self._best):
            self._keep(judged, arrays)
        return solved

    def _keep(self, best: Best, arrays: Arrays) -> None:
        self._run.write_policy(arrays)
        self._run.write_json("policies/best.json", best._asdict())
        self._best = best

    def _finish(self, stopped_by: str) -> Result:
        roster = self._roster
        roster.stop()
        for agent in roster.agents:
            if (arrays := roster.policy(agent)) is not None:
                self._run.write_policy(arrays, agent.slot)
        leader, steps, best = roster.leader(), roster.total_steps, self._best
        recent, arrays = _finite(leader.recent_return), roster.policy(leader)
        unjudged = Best(leader.slot, recent, None, recent, steps, False, self._target)
        # With no time to evaluate, the training return tells whether the leader has passed the best.
        passed = not best or (not best.solved and recent != best.trained and unjudged.trained_as_well(best))
        if stopped_by in ("interrupt", "failure") and arrays and passed:
            self._keep(unjudged, arrays)
        seconds, best = time.monotonic() - self._began, self._best
        result = Result(
            directory=self._run.path,
            solved=bool(best and best.solved),
            stopped_by=stopped_by,
            total_steps=steps,
            wall_seconds=round(seconds, 2),
            steps_per_second=round(steps / seconds, 1),
            best_agent=best.agent if best else None,
            best_return=best.mean if best else None,
            best_steps=best.steps if best else None,
            coverage=self._coverage.summary() if self._coverage else None,
        )
        self._run.write_json("summary.json", result.summary())
        self._log_progress(flush=True)  # only now, as a closed terminal must not cost the policies
        self._emit({"type": "end", "directory": str(self._run.path), **result.summary()})
        return result

    def _emit(self, event: Event) -> None:
        event = {**event, "total_steps": self._roster.total_steps, "seconds": round(time.monotonic() - self._began, 3)}
        if event["type"] not in ("start", "end"):
            self._log.write(event)
        self._listener(event)
        registry.announce(event)
