"""The timing loop of benchmarks/collectives, for calls made from Python. Keep the two alike."""

import json
import mmap
import os
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from time import monotonic_ns

from plait.bench.cases import Case
from plait.bench.launch import GATE_BYTES_PER_RANK
from plait.bench.ranks import Rank

# Times are in nanoseconds.
_NOTICE = 20_000
_SPIN = 300_000
_GIVE_UP = 120_000_000_000
_BLOCK_TIME = 3_000_000
_MOST_CALLS = 25
_LONGEST_WARM_UP = 10_000_000
_CASE_TIME = 60_000_000
_FEWEST_ROUNDS = 3
_MOST_ROUNDS = 15

_WORDS_PER_RANK = GATE_BYTES_PER_RANK // 8
_WORDS_PER_PHASE = 16
_VOLLEY_WORD = 2 * _WORDS_PER_PHASE
_VOLLEYS = 16


@dataclass(frozen=True)
class Entrant:
    """`fill(salt)` writes fresh inputs, and `correct(salt)` checks what `call` made of them."""

    fill: Callable[[int], None]
    call: Callable[[], object]
    correct: Callable[[int], bool]


class Gate:
    """Meetings through a mapped file. Every rank gets the same answers."""

    def __init__(self, rank: Rank) -> None:
        with (rank.folder / "gate").open("r+b") as file:
            self._words = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self._slots = range(0, rank.size * _WORDS_PER_RANK, _WORDS_PER_RANK)
        self._mine = self._slots[rank.number]
        self._phase = 0
        self._latest = 0

    def meet(self, arrival: int, may_sleep: bool = True) -> int:
        """The latest of the ranks' arrivals. Sleeping leaves the core to unfinished calls."""
        previous = self._latest
        self._phase ^= _WORDS_PER_PHASE
        self._words[self._mine + self._phase] = max(arrival, previous + 1)
        for slot in self._slots:
            while (theirs := self._words[slot + self._phase]) <= previous:
                waited = monotonic_ns() - arrival
                if waited > _GIVE_UP:
                    raise TimeoutError(f"rank {self._slots.index(slot)} has stopped")
                if may_sleep and waited > _SPIN:
                    time.sleep(1e-4)
                else:
                    os.sched_yield()
            self._latest = max(self._latest, theirs)
        return self._latest

    def round_trip(self) -> int:
        """How long a write by rank 0 takes to be answered by rank 1, less Python's own time."""
        self.meet(monotonic_ns(), may_sleep=False)
        if self._mine not in self._slots[:2]:
            return 0
        answers = self._slots.index(self._mine)
        mine, theirs = self._mine + _VOLLEY_WORD, self._slots[1 - answers] + _VOLLEY_WORD
        across = min(self._rally(mine, theirs, answers) for _ in range(3))
        alone = min(
            self._rally(mine + _WORDS_PER_PHASE, mine + _WORDS_PER_PHASE, 0) for _ in range(3)
        )
        return max(1, across - 2 * alone)

    def _rally(self, mine: int, theirs: int, answers: int) -> int:
        words, start = self._words, monotonic_ns()
        for volley in range(words[mine], words[mine] + _VOLLEYS):
            while words[theirs] < volley + answers:
                pass
            words[mine] = volley + 1
        return (monotonic_ns() - start) // _VOLLEYS


class Timer:
    def __init__(self, rank: Rank) -> None:
        self._rank = rank
        self._gate = Gate(rank)
        self._salt = 0
        self._lines: list[str] = []

    def time_case(
        self, case: Case, entrants: Mapping[str, Entrant], rounds: int = _FEWEST_ROUNDS
    ) -> None:
        """Times at least `rounds` rounds, and more while they are quick."""
        effort = self._rank.job.effort
        order = deque(entrants)
        end = self._gate.meet(monotonic_ns()) + _CASE_TIME * effort
        for number in range(max(rounds, _MOST_ROUNDS) * effort):
            if number >= rounds * effort and self._gate.meet(monotonic_ns()) > end:
                break
            times, trips = {}, [self._round_trip()]
            for name in order:
                times[name] = self._time_block(case, name, entrants[name])
                trips.append(self._round_trip())
            self._lines.append(json.dumps({**case._asdict(), "times": times, "round_trips": trips}))
            order.rotate()

    def save(self, version: str) -> None:
        if self._rank.number == 0:
            (self._rank.folder / "rounds.jsonl").write_text("\n".join(self._lines))
            (self._rank.folder / "version").write_text(version)

    def _round_trip(self) -> int:
        return self._gate.round_trip() if self._rank.job.notes_distance else 0

    def _time_block(self, case: Case, name: str, entrant: Entrant) -> list[int]:
        meet, call = self._gate.meet, entrant.call
        times = []
        begin = meet(monotonic_ns())
        for number in range(_MOST_CALLS + 1):
            self._salt += 1
            entrant.fill(self._salt)
            start = meet(monotonic_ns(), may_sleep=False) + _NOTICE
            while monotonic_ns() < start:
                pass
            call()
            end = meet(monotonic_ns())
            if number == 0 and end - begin < _LONGEST_WARM_UP:
                continue
            times.append(end - start)
            if end - begin > _BLOCK_TIME:
                break
        if not entrant.correct(self._salt):
            raise RuntimeError(f"wrong result from {name} in {case}")
        return times
