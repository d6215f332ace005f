"""Times contenders in turns, so that a busy machine slows them alike."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence

# Makes so many calls, and returns the nanoseconds of each.
Timer = Callable[[int], Sequence[int]]

_WARM_UP_CALLS = 4  # TorchScript optimizes a network during its first calls.
_TURN_NANOSECONDS = 8_000_000
_ROUNDS = 15


def python_timer(call: Callable[[], object], prepare: Callable[[], object] = tuple) -> Timer:
    """`prepare` runs before each call, and is not timed."""

    def timer(count: int) -> list[int]:
        times = []
        for _ in range(count):
            prepare()
            start = time.perf_counter_ns()
            call()
            times.append(time.perf_counter_ns() - start)
        return times

    return timer


def race(timers: Mapping[str, Timer], effort: int, calls: int | None = None) -> dict[str, float]:
    """The median call of each contender's best turn, in microseconds.

    Another program on the core's second thread slows all but the loop that finds the peak. The
    best turn is the one that it disturbed least.

    Ranks must agree on the `calls` of a turn. Without it, a turn takes about 8 ms.
    """
    lengths = {}
    for name, timer in timers.items():
        quickest = min(timer(_WARM_UP_CALLS))
        lengths[name] = calls or max(_TURN_NANOSECONDS // quickest, 1)
    turns: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(_ROUNDS * effort):
        for name, timer in timers.items():
            # The first call brings the contender's memory back into the caches.
            turns[name].append(statistics.median(timer(1 + lengths[name])[1:]))
    return {name: min(medians) / 1000 for name, medians in turns.items()}
