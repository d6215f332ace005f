"""Turns the suites' results into tables, and holds them to the targets."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from plait.bench.cases import KIB, MIB
from plait.bench.comparison import Verdict
from plait.bench.learn.cases import CALLERS, CALLS, CASES, NEAR_PEAK, PEERS, SHARE_OF_PEAK, Case
from plait.bench.report import Table, figure

_MOST_FOR_TWO_RANKS = 10  # Microseconds.
_MOST_GROWTH = MIB
_MOST_COPIED = 0.1

Times = Mapping[str, float]


class _Score(NamedTuple):
    margin: float  # From 1 up, the target is met.
    text: str


def _slowest_caller(times: Times) -> str:
    return max((name for name in CALLERS if name in times), key=times.__getitem__)


def _faster_peer(times: Times) -> float:
    return min(times[name] for name in PEERS if name in times)


def _score(case: Case, least: float, times: Times) -> _Score:
    caller = _slowest_caller(times)
    ratio = _faster_peer(times) / times[caller]
    where = f"({case}, {caller})"
    peak_counts = case.or_peak and not case.may_skip_zeros
    if peak_counts and ratio < least and times["peak"] / _faster_peer(times) >= NEAR_PEAK:
        share = times["peak"] / times[caller]
        return _Score(share / SHARE_OF_PEAK, f"{share:.0%} of the peak, {ratio:.2f}x {where}")
    return _Score(ratio / least, f"{ratio:.2f}x {where}")


def _row(case: Case, times: Times, names: list[str]) -> list[str]:
    own, peer = times[_slowest_caller(times)], _faster_peer(times)
    shares = f"{times['peak'] / peer:.0%} / {times['peak'] / own:.0%}" if case.or_peak else ""
    return [str(case), *(figure(times[name]) for name in names), figure(peer / own), shares]


def judge_calls(
    results: Mapping[str, Mapping[str, Times]], verdicts: list[Verdict]
) -> Iterator[Table]:
    scores = defaultdict(list)
    for name, by_call in results.items():
        case = CASES[name]
        for call, least in zip(CALLS, case.least, strict=False):
            target = f"{least:g}x" + (f", or {SHARE_OF_PEAK:.0%} of the peak" * case.or_peak)
            scores[f"{case.group}: {call}", target].append(_score(case, least, by_call[call]))
    for (subject, target), some in scores.items():
        verdicts.append(Verdict(subject, target, min(some).text, min(some).margin >= 1))
    for call in CALLS:
        times = {CASES[name]: by_call[call] for name, by_call in results.items()}
        names = [name for name in (*PEERS, *CALLERS) if name in next(iter(times.values()))]
        header = ["network", *names, "ratio", "of the peak: peer / Plait"]
        yield Table(f"{call.title()}, µs", header, [_row(c, t, names) for c, t in times.items()])


def judge_ranks(results: Mapping[str, Times], verdicts: list[Verdict]) -> Iterator[Table]:
    more = {name: times["together"] - times["alone"] for name, times in results.items()}
    worst = max(more, key=more.__getitem__)
    verdicts.append(
        Verdict(
            "A step on 2 ranks",
            f"at most {_MOST_FOR_TWO_RANKS} µs more",
            f"{more[worst]:.1f} µs ({CASES[worst]})",
            more[worst] <= _MOST_FOR_TWO_RANKS,
        )
    )
    rows = [
        [str(CASES[name]), *map(figure, (times["alone"], times["together"], more[name]))]
        for name, times in results.items()
    ]
    yield Table("Training across ranks, µs", ["network", "1 rank", "2 ranks", "more"], rows)


def judge_memory(results: Mapping[str, Any], verdicts: list[Verdict]) -> Iterator[Table]:
    name, caller, steps, grown = max(results["growth"], key=lambda entry: entry[-1])
    measured = f"{grown // KIB} KiB in {steps:,} steps ({CASES[name]}, {caller})"
    copied = results["copied"]
    verdicts += [
        Verdict("Memory stays flat", "under 1 MiB more", measured, grown < _MOST_GROWTH),
        Verdict(
            "A contiguous array is not copied",
            f"under {_MOST_COPIED:.0%} of its size",
            f"{copied:.1%}",
            copied < _MOST_COPIED,
        ),
    ]
    rows = [[str(CASES[n]), c, f"{s:,}", str(g // KIB)] for n, c, s, g in results["growth"]]
    yield Table("Resident memory", ["network", "caller", "steps", "growth, KiB"], rows, 2)
