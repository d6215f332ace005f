"""Turns the suites' results into tables, and holds them to the targets."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from plait.bench.comparison import Verdict
from plait.bench.learn.cases import CALLERS
from plait.bench.report import Table, figure
from plait.bench.rl import cases
from plait.bench.rl.cases import CASES, FIRST_STEP, PEAK, PEERS, PREDICT, STORE, TRAIN, Case
from plait.bench.rl.tasks import SOLVED, TASKS, TIMED_TASK

Times = Mapping[str, float]
Curve = Sequence[Sequence[float]]

_SCORED_STORE = "store, with the scoring of the rollout"
_LEAST = {
    PREDICT: cases.LEAST_FOR_PREDICT,
    STORE: cases.LEAST_FOR_STORE,
    _SCORED_STORE: cases.LEAST_FOR_STORE,
}


def _with_scoring(case: Case, by_call: Mapping[str, Times]) -> dict[str, Times]:
    """Plait scores a rollout in its first training step, and the peers while they gather it.

    So that work is charged twice: to the rollout's training steps, and in a row of its own to its
    transitions.
    """
    found = dict(by_call)
    if first := found.pop(FIRST_STEP, None):
        scoring = {name: max(time - by_call[TRAIN][name], 0) for name, time in first.items()}

        def charged(call: str, count: float) -> Times:
            return {name: t + scoring.get(name, 0) / count for name, t in by_call[call].items()}

        settings = case.settings
        found[TRAIN] = charged(TRAIN, settings.epochs * settings.size / settings.batch)
        if STORE in found:
            found[_SCORED_STORE] = charged(STORE, settings.size)
    return found


def _ratio(times: Times) -> tuple[float, str] | None:
    """The faster peer's time over that of Plait's slowest caller, and that caller."""
    caller = max((name for name in CALLERS if name in times), key=times.__getitem__)
    peers = [times[name] for name in PEERS if name in times]
    return (min(peers) / times[caller], caller) if peers else None


def judge_calls(
    results: Mapping[str, Mapping[str, Times]], verdicts: list[Verdict]
) -> Iterator[Table]:
    rows, scores = defaultdict(list), defaultdict(list)
    names = [n for n in (*PEERS, *CALLERS) if n in next(iter(results.values()))[TRAIN]]
    for name, by_call in results.items():
        case = CASES[name]
        for call, times in _with_scoring(case, by_call).items():
            ratio = _ratio(times)
            cells = [*(figure(times[n]) for n in names), figure(ratio[0]) if ratio else ""]
            rows[call].append(
                [str(case), *cells, *([figure(times[PEAK])] if PEAK in times else [])]
            )
            subject = f"{call}, {case.group}" if call == TRAIN else call
            if ratio and (least := _LEAST.get(call, case.least)):
                scores[subject, least].append((ratio[0], f"{case}, {ratio[1]}"))
    for (subject, least), some in scores.items():
        weakest, where = min(some)
        subject = subject[0].upper() + subject[1:]
        verdicts.append(
            Verdict(subject, f"{least}x", f"{weakest:.2f}x ({where})", weakest >= least)
        )
    for call, lines in rows.items():
        header = ["agent", *names, "ratio", PEAK][: len(lines[0])]
        yield Table(f"{call.capitalize()}, µs", header, lines)


def judge_replay(results: Mapping[str, Times], verdicts: list[Verdict]) -> Iterator[Table]:
    ratio, kind, entries = max(
        (time / times["plain"], kind, entries)
        for entries, times in results.items()
        for kind, time in times.items()
    )
    most = cases.MOST_FOR_REPLAY
    measured = f"{ratio:.2f}x ({kind}, {entries} entries)"
    verdicts.append(Verdict("Prioritized and n-step", f"at most {most}x", measured, ratio <= most))
    rows = [[entries, *map(figure, times.values())] for entries, times in results.items()]
    yield Table("A step of DDPG by its replay buffer, µs", ["entries", *results[entries]], rows)


def judge_buffers(
    results: Mapping[str, Sequence[float]], verdicts: list[Verdict]
) -> Iterator[Table]:
    found = {
        name: (entries, size / entries, *(entries * cases.RAW_BYTES / 1e6 / s for s in seconds))
        for name, (entries, size, *seconds) in results.items()
    }
    _, size, *speeds = found["Python"]
    share, least = size / cases.RAW_BYTES, cases.LEAST_MEGABYTES_PER_SECOND
    target = f"at most {cases.MOST_BYTES}x its {cases.RAW_BYTES} bytes"
    verdicts.append(Verdict("A transition", target, f"{share:.2f}x", share <= cases.MOST_BYTES))
    for subject, speed in zip(("Saving a buffer", "Loading a buffer"), speeds, strict=True):
        verdicts.append(Verdict(subject, f"{least} MB/s", f"{figure(speed)} MB/s", speed >= least))
    header = ["library", "entries", "bytes each", "saving, MB/s", "loading, MB/s"]
    rows = [[name.replace("Python", "Plait"), *map(figure, row)] for name, row in found.items()]
    yield Table("Replay buffers", header, rows)


def _solved(curves: Sequence[Curve]) -> tuple[float, float]:
    """The medians of the steps and of the seconds. A run that never gets there takes for ever."""
    firsts = [next((p for p in curve if p[2] >= SOLVED), [math.inf] * 2) for curve in curves]
    return statistics.median(p[0] for p in firsts), statistics.median(p[1] for p in firsts)


def _judge_solving(by_library: Mapping[str, Sequence[Curve]], verdicts: list[Verdict]) -> Table:
    found = {name: _solved(curves) for name, curves in by_library.items()}
    ratio, least = found["SB3"][1] / found["Plait"][1], cases.LEAST_FOR_SOLVING
    verdicts.append(Verdict("Solving Pendulum", f"{least}x", f"{ratio:.1f}x", ratio >= least))
    rows = [[name, *map(figure, medians)] for name, medians in found.items()]
    return Table(f"SAC until Pendulum's return is {SOLVED}", ["library", "steps", "seconds"], rows)


def judge_returns(
    results: Mapping[str, Mapping[str, Sequence[Curve]]], verdicts: list[Verdict]
) -> Iterator[Table]:
    rows = []
    for name, by_library in results.items():
        peer, own = ([curve[-1][2] for curve in by_library[side]] for side in ("SB3", "Plait"))
        lead = statistics.mean(own) - statistics.mean(peer)
        # The peer's alone, so that no erratic seed of Plait's widens its own allowance.
        spread = statistics.stdev(peer)
        subject = f"Return: {TASKS[name]}"
        target = f"at most {spread:.1f} below SB3's"
        verdicts.append(Verdict(subject, target, f"{lead:+.1f}", lead >= -spread))
        returns = [f"{statistics.mean(r):.0f} ± {statistics.stdev(r):.0f}" for r in (peer, own)]
        seconds = [statistics.mean(c[-1][1] for c in by_library[side]) for side in ("SB3", "Plait")]
        rows.append([str(TASKS[name]), figure(TASKS[name].steps), *returns, *map(figure, seconds)])
    header = ["task", "steps", "SB3", "Plait", "SB3, s", "Plait, s"]
    yield Table("Returns: mean and standard deviation over the seeds", header, rows)
    if TIMED_TASK in results:
        yield _judge_solving(results[TIMED_TASK], verdicts)
