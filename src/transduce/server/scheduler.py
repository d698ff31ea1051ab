"""One thread that runs everybody's searches, so that their sentences share the engine's steps.

Searches can share a step if they have the same model and options, and are both free or both
constrained. Each such kind is a lane, and the lanes get equal time. Long requests have lanes of
their own: a short one that rode along in their full batches would need as many steps, each slow.
"""

import heapq
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from itertools import islice
from queue import SimpleQueue
from threading import Event, Thread
from time import perf_counter
from typing import Any, NamedTuple

from transduce.search.beam import Beams, Hypothesis, Options, Tokens, cost_of
from transduce.search.constrained import ConstrainedBeams
from transduce.search.protocol import Engine
from transduce.translation.pipeline import Request

SHORT = 8  # sentences, at most, in a short request
SHARE = 0.5  # of a batch, for one caller, so that a newcomer finds room at once

# Set when the client for whom this thread works has gone.
hung_up: ContextVar[Event] = ContextVar("hung_up")


class HungUp(Exception):
    """Nobody is waiting for this work any more."""


def stop_if_hung_up() -> None:
    if hung_up.get(Event()).is_set():
        raise HungUp


class Kind(NamedTuple):
    engine: Engine
    tokens: Tokens
    options: Options
    constrained: bool
    long: bool


class Job:
    """The searches of one kind that one caller waits for."""

    def __init__(self, kind: Kind, requests: Sequence[Request]) -> None:
        self.kind, self.requests, self.hung_up = kind, requests, hung_up.get(Event())
        self.waiting = deque(sorted(range(len(requests)), key=lambda i: -len(requests[i].source)))
        self.held = 0  # the cost of its sentences in the batch
        self.found: dict[int, list[Hypothesis]] = {}
        self.result: Future[list[list[Hypothesis]]] = Future()


class Lane:
    """A beam search that never runs out while sentences keep coming. A slot is its own key."""

    def __init__(self, kind: Kind, seconds: float) -> None:
        self.seconds = seconds  # that it has had; a new lane starts level with the others
        self.jobs: list[Job] = []  # oldest first
        self.seated: dict[int, tuple[Job, int]] = {}
        self.constraints: list[Any] = [None] * kind.options.batch_size
        self.beams = (ConstrainedBeams if kind.constrained else Beams)(*kind[:3])
        if isinstance(self.beams, ConstrainedBeams):
            self.beams.first, self.beams.states = self.constraints, {}

    def step(self) -> None:
        self._drop_abandoned()
        self._admit()
        self.beams.advance()
        self._deliver()

    def _drop_abandoned(self) -> None:
        for job in [job for job in self.jobs if job.hung_up.is_set()]:
            for slot in [slot for slot, (owner, _) in self.seated.items() if owner is job]:
                self.beams.vacate(slot)
                del self.seated[slot]
            self.jobs.remove(job)
            job.result.set_exception(HungUp())

    def _admit(self) -> None:
        queue = list(islice(self._in_turn(), len(self.constraints) - len(self.seated)))
        requests = [job.requests[index] for job, index in queue]
        if not queue or not (slots := self.beams.room_for(each.source for each in requests)):
            return
        del requests[len(slots) :]
        for slot, (job, _), request in zip(slots, queue, requests, strict=False):
            self.seated[slot] = job, job.waiting.popleft()
            self.constraints[slot] = request.constraint
            job.held += cost_of(request.source)
        self.beams.admit(slots, slots, [r.source for r in requests], [r.limit for r in requests])

    def _in_turn(self) -> Iterator[tuple[Job, int]]:
        """Waiting sentences, each from the job that would then hold least of the batch."""
        turns = [(job.held, age, 0) for age, job in enumerate(self.jobs) if job.waiting]
        heapq.heapify(turns)
        while turns and turns[0][0] < SHARE * self.beams.budget:
            held, age, place = heapq.heappop(turns)
            job = self.jobs[age]
            index = job.waiting[place]
            yield job, index
            if place + 1 < len(job.waiting):
                heapq.heappush(turns, (held + cost_of(job.requests[index].source), age, place + 1))

    def _deliver(self) -> None:
        busy = self.beams.busy.tolist()
        for slot in [slot for slot in self.seated if not busy[slot]]:
            job, index = self.seated.pop(slot)
            self.beams.vacate(slot)
            job.found[index] = self.beams.finished.pop(slot)
            job.held -= cost_of(job.requests[index].source)
            if len(job.found) == len(job.requests):
                self.jobs.remove(job)
                job.result.set_result([job.found[index] for index in range(len(job.found))])


class Scheduler:
    def __init__(self) -> None:
        self._arrivals: SimpleQueue[Job | None] = SimpleQueue()
        self._lanes: dict[Kind, Lane] = {}
        self._thread = Thread(target=self._run, name="scheduler", daemon=True)
        self._thread.start()

    def search(
        self, engine: Engine, tokens: Tokens, requests: Sequence[Request], options: Options
    ) -> list[list[Hypothesis]]:
        """As `Pipeline.search`, from any thread. It raises HungUp if the caller's client leaves."""
        found = {}
        for constrained in {request.constraint is not None for request in requests}:
            alike = [each for each in requests if (each.constraint is not None) == constrained]
            job = Job(Kind(engine, tokens, options, constrained, len(alike) > SHORT), alike)
            self._arrivals.put(job)
            found[constrained] = iter(job.result.result())
        return [next(found[request.constraint is not None]) for request in requests]

    def close(self) -> None:
        """For when no search is running, and none is to come."""
        self._arrivals.put(None)
        self._thread.join()

    def _run(self) -> None:
        while True:
            while not (self._lanes and self._arrivals.empty()):
                if (job := self._arrivals.get()) is None:
                    return
                self._take(job)
            self._step(min(self._lanes, key=lambda kind: self._lanes[kind].seconds))

    def _take(self, job: Job) -> None:
        try:
            if job.kind not in self._lanes:
                level = min((lane.seconds for lane in self._lanes.values()), default=0.0)
                self._lanes[job.kind] = Lane(job.kind, level)
            self._lanes[job.kind].jobs.append(job)
        except Exception as error:
            job.result.set_exception(error)

    def _step(self, kind: Kind) -> None:
        """A failure, as for lack of memory, goes to that lane's callers and no further."""
        lane, start = self._lanes[kind], perf_counter()
        try:
            lane.step()
        except Exception as error:
            while lane.jobs:
                lane.jobs.pop().result.set_exception(error)
        lane.seconds += perf_counter() - start
        if not lane.jobs:
            del self._lanes[kind]  # and with it the engine's cache
