"""Turns timed rounds into ratios, and ratios into verdicts."""

import itertools
import json
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from plait.bench.cases import COLLECTIVES, Case

# A write is answered in about 100 ns between cores that share a cache, and in about 500 otherwise.
FAR_NANOSECONDS = 300


@dataclass(frozen=True)
class Round:
    """One block of calls by each contender. The peer's name is "peer"."""

    case: Case
    times: Mapping[str, Sequence[int]]
    round_trips: Sequence[int]

    @property
    def distances(self) -> list[str]:
        """How far apart the cores were between the blocks; "" where that was not measured."""
        return ["far" if t >= FAR_NANOSECONDS else "near" if t else "" for t in self.round_trips]


def read_rounds(folder: Path) -> list[Round]:
    records = map(json.loads, (folder / "rounds.jsonl").read_text().splitlines())
    return [Round(Case(r["collective"], r["bytes"]), r["times"], r["round_trips"]) for r in records]


@dataclass(frozen=True)
class Comparison:
    """Medians, in microseconds, of calls that were timed side by side."""

    case: Case
    cores: str
    contender: str
    time: float
    peer: str
    peer_time: float

    @property
    def ratio(self) -> float:
        return self.peer_time / self.time


def compare(launches: Mapping[str, Sequence[Round]]) -> list[Comparison]:
    """Each contender against the launch (a peer with one tuning) that gives it the lowest ratio.

    A launch that never saw the cores at some distance stands in with its ratio at the other one.
    If that is the lowest, the distance gets no figure, since its best peer may have been missed.
    """
    comparisons = []
    for rivals in _rivals(launches):
        for cores in ("near", "far", ""):
            candidates = (seen.get(cores) or min(seen.values(), key=_ratio) for seen in rivals)
            if (best := min(candidates, key=_ratio)).cores == cores:
                comparisons.append(best)
    return comparisons


def stand_ins(launches: Mapping[str, Sequence[Round]]) -> list[Comparison]:
    """The launches that keep a case from getting a figure at its most common distance."""
    found = []
    for rivals in _rivals(launches):
        usual = statistics.mode(cores for seen in rivals for cores in seen)
        lowest = min(seen[usual].ratio for seen in rivals if usual in seen)
        others = (c for seen in rivals if usual not in seen for c in seen.values())
        found += [c for c in others if c.ratio < lowest]
    return found


def _rivals(launches: Mapping[str, Sequence[Round]]) -> Iterable[list[dict[str, Comparison]]]:
    """For each case and contender, every launch's comparisons by distance."""
    rivals: dict[tuple[Case, str], list[dict[str, Comparison]]] = defaultdict(list)
    for peer, rounds in launches.items():
        contenders = sorted({name for one in rounds for name in one.times} - {"peer"})
        for (case, by_distance), name in itertools.product(
            _sorted_rounds(rounds).items(), contenders
        ):
            seen = {
                cores: Comparison(
                    case, cores, name, _median(some, name), peer, _median(some, "peer")
                )
                for cores, some in by_distance.items()
            }
            rivals[case, name].append(seen)
    return rivals.values()


def _sorted_rounds(rounds: Iterable[Round]) -> dict[Case, dict[str, list[Round]]]:
    """The rounds of each case by distance, without those during which the cores moved."""
    by_case = defaultdict(list)
    for one in rounds:
        by_case[one.case].append(one)
    result: dict[Case, dict[str, list[Round]]] = {}
    for case, all_rounds in by_case.items():
        steady = defaultdict(list)
        for one in all_rounds:
            if len(set(one.distances)) == 1:
                steady[one.distances[0]].append(one)
        usual = statistics.mode(cores for one in all_rounds for cores in one.distances)
        # One round is too few for a median.
        result[case] = {c: r for c, r in steady.items() if len(r) > 1} or {usual: all_rounds}
    return result


def _median(rounds: Iterable[Round], contender: str) -> float:
    return statistics.median(time for one in rounds for time in one.times[contender]) / 1000


def _ratio(comparison: Comparison) -> float:
    return comparison.ratio


def mean_ratio(comparisons: Iterable[Comparison]) -> float:
    return statistics.geometric_mean(map(_ratio, comparisons))


@dataclass(frozen=True)
class Verdict:
    subject: str
    target: str
    measured: str
    met: bool | None  # None: not measured.


@dataclass(frozen=True)
class Target:
    """A least ratio: of every case, or with `mean` of each collective's geometric mean."""

    subject: str
    least: float
    contender: str = "plait"
    mean: bool = False
    collectives: Sequence[str] = COLLECTIVES
    smallest: int = 0
    largest: float = math.inf
    cores: str | None = None
    ranks: int = 2

    def judge(self, comparisons: Iterable[Comparison]) -> Verdict:
        groups: dict[tuple[str, str], list[Comparison]] = defaultdict(list)
        cases = defaultdict(set)
        for c in comparisons:
            if (
                c.contender == self.contender
                and c.case.collective in self.collectives
                and self.smallest <= c.case.bytes <= self.largest
            ):
                what = c.case.collective if self.mean else str(c.case)
                cases[what].add(c.case)
                if self.cores in (None, c.cores):
                    groups[what, c.cores].append(c)
        # A mean over the few sizes that met a rare distance would say nothing about the range.
        groups = {key: g for key, g in groups.items() if 2 * len(g) >= len(cases[key[0]])}
        target = f"{self.least:.3g}x {'in geometric mean' if self.mean else 'at every size'}"
        if not groups:
            return Verdict(self.subject, target, "", None)
        (what, cores), weakest = min(groups.items(), key=lambda item: mean_ratio(item[1]))
        ratio = mean_ratio(weakest)
        details = [what, f"{len(weakest)} sizes" if len(weakest) > 1 else "", cores]
        measured = f"{ratio:.2f}x ({', '.join(filter(None, details))})"
        return Verdict(self.subject, target, measured, ratio >= self.least)
