"""One agent: a learner on its own envs, inside the wrapper."""

import copy
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from ..backend import Arrays
from ..board.protocol import Place, Seat
from ..envs.batch import BatchEnv
from ..errors import DneError, InputError
from ..runs.plan import Plan
from ..wrappers.sb3 import VecDivideAndExplore
from . import messages
from .checkpoint import Checkpoint
from .coverage import Tracker
from .lockstep import Lockstep
from .member import Member, Reporter
from .sharing import MergedUpdates, SharedWins
from .visits import Visits

_BEAT_SECONDS = 0.5
_VISITS_SECONDS = 5


def derive_seed(*path: int) -> int:
    """A seed below 2^30, far from every other. Evaluation seeds start at 2^30, so they are always fresh."""
    return int(np.random.SeedSequence(path).generate_state(1)[0] % (2**30 - 2**17))


@dataclass(frozen=True)
class Job:
    plan: Plan
    slot: int
    threads: int
    steps: int = 0
    """Those already taken in this slot, whether or not the checkpoint has learnt from them all."""
    episodes: int = 0
    stored: dict[str, Arrays] = field(default_factory=dict)
    """The slot's checkpoint and visits, by topic."""

    def run(self, board: Place, stop: threading.Event) -> bool:
        """Train until the budget is spent or `stop` is set. A failure goes on the board and returns False."""
        with closing(board.join(self.slot)) as seat:
            try:
                with _heartbeat(seat) as sign, ExitStack() as stack:
                    self._train(seat, stop, sign, stack)
            except BaseException as error:
                text = str(error) if isinstance(error, DneError) else f"\n{traceback.format_exc()}"
                messages.send(seat, messages.FAILURE, {"text": text, "final": isinstance(error, InputError)})
                return False
        return True

    def _train(self, seat: Seat, stop: threading.Event, sign: dict[str, Any], stack: ExitStack) -> None:
        plan, settings, blueprint, source = self.plan, self.plan.settings, self.plan.blueprint, self.plan.source
        torch.set_num_threads(self.threads)
        torch.set_flush_denormal(True)  # Adam's moments for rare inputs decay into denormals, which are slow
        torch.distributions.Distribution.set_default_validate_args(False)
        seed, envs = derive_seed(settings.seed, self.slot, self.steps), blueprint.learner.settings.envs
        together = settings.agents > 1 and not settings.team.independent
        lockstep = stack.enter_context(closing(Lockstep(seat, stop))) if settings.team.lockstep else None
        link: Seat = lockstep or seat

        pool = source.pool(envs, seed)
        batch = stack.enter_context(closing(BatchEnv(pool, envs, source.observation_space, source.action_space)))
        engine = plan.engine(link if together else None, seed, settings.device)
        engine.paced = not lockstep
        wrapped = VecDivideAndExplore(batch, engine, deferred=blueprint.learner.cls.settles_bonus)
        model = blueprint.build(rows := blueprint.rows(wrapped), seed, settings.device)
        visits = Visits(pool, blueprint.layout, self.steps)
        trackers = {"coverage": Tracker(seat, source, pool, engine.view)} if settings.track_states else {}
        batch.watchers += [visits.watch, *(tracker.watch for tracker in trackers.values())]

        checkpoint = Checkpoint(model, engine.identity, {"engine": engine, **trackers})
        if state := self.stored.pop(messages.CHECKPOINT, None):
            checkpoint.load_state(state)
            del state  # it may hold a whole replay buffer
        visits.load_state(self.stored.get(messages.VISITS, {}))
        model.num_timesteps, batch.episodes = max(model.num_timesteps, self.steps), self.episodes
        model.set_random_seed(seed)
        model.set_logger(Logger(None, []))

        parts: list[Any] = [*trackers.values()]
        if together and settings.team.merge:
            parts.append(MergedUpdates(link, model.policy, lambda: rows.started_alike, lambda: engine.rewarded))
        if together and settings.team.share_wins and (imitation := getattr(model, "imitation", None)) is not None:
            parts.append(SharedWins(link, imitation))
        exchanges = [part.exchange for part in [*parts, lockstep] if part]
        stored: Any = {
            messages.CHECKPOINT: (checkpoint, settings.team.checkpoint_seconds),
            messages.VISITS: (visits, _VISITS_SECONDS),
        }
        member = Member(Reporter(seat, batch, engine, stored), exchanges, plan.budget, stop, lockstep)
        own = blueprint.learner.cls(blueprint.learner.settings).callbacks()
        others = [copy.copy(given) if isinstance(given, BaseCallback) else given() for given in plan.callbacks]
        sign["model"] = model
        left = plan.budget - model.num_timesteps
        model.learn(left, [*own, member, *others], log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]


@contextmanager
def _heartbeat(seat: Seat) -> Iterator[dict[str, Any]]:
    """From a thread, so that it tells a frozen process from a slow update. Give it the model to count its steps."""
    sign: dict[str, Any] = {}
    ended = threading.Event()

    def beat() -> None:
        while not ended.is_set():
            with suppress(DneError):  # the main thread meets a full board too, and reports it
                steps = sign["model"].num_timesteps if sign else 0
                messages.send(seat, messages.HEARTBEAT, {"steps": steps})
            ended.wait(_BEAT_SECONDS)

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield sign
    finally:
        ended.set()
        thread.join()
