"""The agents of a run: their progress, their stored files, and their restarts after a fault."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from ..backend import Arrays
from ..board.protocol import Seat
from ..errors import DneError
from ..runs.directory import RunDirectory
from ..runs.metrics import Past
from ..runs.plan import Plan
from . import messages
from .agent import Job
from .launcher import GRACE_SECONDS, Handle, Launcher

Event = dict[str, Any]
_STORED = (messages.CHECKPOINT, messages.VISITS)
_LISTEN_SECONDS = 0.5
_STUCK = 20  # an agent that is starting, or that beats but takes no step, gets this many times the patience


@dataclass
class Agent:
    slot: int
    steps: int = 0
    metrics: dict[str, float] = field(default_factory=dict)
    pause: int = 0
    handle: Handle | None = None
    """None once it has ended."""
    faults: int = 0
    stored: int = 0
    beaten: int | None = None  # its steps at its last heartbeat
    silent: float = 0.0  # seconds with no heartbeat
    still: float = 0.0  # seconds with no step

    @property
    def recent_return(self) -> float:
        return self.metrics.get("return", -math.inf)


class Roster:
    def __init__(
        self, plan: Plan, launcher: Launcher, run: RunDirectory, past: Past, emit: Callable[[Event], None]
    ) -> None:
        self._plan, self._launcher, self._run, self._emit = plan, launcher, run, emit
        self.agents = [Agent(slot) for slot in range(plan.settings.agents)]
        for slot, event in past.progress.items():
            self.agents[slot].steps, self.agents[slot].metrics = event["steps"], event["metrics"]
        self.failure: str | None = None
        """Why the first agent that was given up failed."""
        self.seat: Seat = launcher.board.watch()
        self._policies: dict[int, Arrays] = {}
        self._listened = time.monotonic()

    @property
    def total_steps(self) -> int:
        return sum(agent.steps for agent in self.agents)

    @property
    def running(self) -> list[Agent]:
        return [agent for agent in self.agents if agent.handle]

    def leader(self) -> Agent:
        kept = [agent for agent in self.agents if agent.faults <= self._plan.settings.team.restarts]
        return max(kept or self.agents, key=lambda agent: (agent.recent_return, agent.steps))

    def policy(self, agent: Agent) -> Arrays | None:
        for update in self.seat.read(messages.POLICY, agent.slot):
            self._policies[agent.slot] = update.arrays
        return self._policies.get(agent.slot)

    def start(self) -> None:
        for agent in self.agents:
            self._start(agent)

    def poll(self) -> None:
        # Time in which the supervisor was held up itself says nothing of the agents.
        passed = min(time.monotonic() - self._listened, 2 * _LISTEN_SECONDS)
        if passed >= _LISTEN_SECONDS:
            self._listened = time.monotonic()
        for agent in self.running:
            assert agent.handle
            ending = agent.handle.ending()
            self._hear(agent)
            if ending is None and passed >= _LISTEN_SECONDS:
                ending = self._listen(agent, passed)
            if ending is not None:
                agent.handle.kill()
                agent.handle = None
            if ending:
                self._recover(agent, ending)

    def stop(self) -> None:
        """Ask all to stop, and store what they hand over."""
        handles = [agent.handle for agent in self.agents if agent.handle]
        for handle in handles:
            handle.ask_to_stop()
        deadline = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline and any(handle.ending() is None for handle in handles):
            time.sleep(0.005)
        for agent in self.running:
            self._hear(agent)

    def close(self) -> None:
        with closing(self.seat):
            for agent in self.agents:
                if agent.handle:
                    agent.handle.kill()
                    agent.handle = None

    def _start(self, agent: Agent) -> None:
        stored = {topic: self._run.read_stored(topic, agent.slot) for topic in _STORED}
        # Small matrices gain nothing from more threads; convolutions do.
        threads = self._plan.settings.team.threads or (
            self._launcher.cores if self._plan.blueprint.layout.images else 1
        )
        episodes = int(agent.metrics.get("episodes", 0))
        agent.beaten, agent.silent, agent.still = None, 0.0, 0.0
        agent.handle = self._launcher.start(Job(self._plan, agent.slot, threads, agent.steps, episodes, stored))

    def _hear(self, agent: Agent) -> None:
        if message := messages.receive(self.seat, messages.PROGRESS, agent.slot):
            # Files first, so that a step is logged only once there is a checkpoint to go on from.
            for topic in _STORED if message["stored"] != agent.stored else ():
                for update in self.seat.read(topic, agent.slot):
                    self._run.store(topic, agent.slot, update.arrays)
            agent.steps, agent.metrics = message["steps"], message["metrics"]
            agent.stored, agent.pause = message["stored"], message["pause"]

    def _listen(self, agent: Agent, passed: float) -> str | None:
        agent.silent, agent.still = agent.silent + passed, agent.still + passed
        if beat := messages.receive(self.seat, messages.HEARTBEAT, agent.slot):
            agent.silent, agent.still = 0.0, agent.still * (beat["steps"] == agent.beaten)
            agent.beaten = beat["steps"]
        team = self._plan.settings.team
        if agent.beaten is not None and agent.silent > team.patience:
            return f"it gave no sign of life for {team.patience:g} s"
        if agent.still > _STUCK * team.patience and not team.lockstep:
            return f"it took no step for {_STUCK * team.patience:g} s; raise team.patience if that is normal"
        return None

    def _recover(self, agent: Agent, ending: str) -> None:
        failure = messages.receive(self.seat, messages.FAILURE, agent.slot) or {"text": ending, "final": False}
        messages.receive(self.seat, messages.HEARTBEAT, agent.slot)  # or its last beat would count for its successor
        team, text = self._plan.settings.team, f"agent {agent.slot} failed: {failure['text']}"
        if failure["final"] or team.lockstep:  # bad input fails again, and a restart does not repeat exactly
            raise DneError(text)
        agent.faults += 1
        restarts = agent.faults <= team.restarts
        self._emit({"type": "fault", "agent": agent.slot, "cause": failure["text"], "restarted": restarts})
        if restarts:
            self._start(agent)
        else:
            self.failure = self.failure or text
