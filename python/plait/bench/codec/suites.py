"""The measurements, and their verdicts."""

import functools
import importlib
import importlib.util
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from plait._codec import Level
from plait.bench import launch
from plait.bench.cases import KIB, MIB, format_size
from plait.bench.codec.contenders import COPY, FAST, SMALL, Calls, Contender, plait_calls
from plait.bench.codec.data import Data, gaussian
from plait.bench.comparison import Verdict
from plait.bench.report import Findings, Table

_DIRECTIONS = ("compress", "decompress")
_LEVELS: tuple[Level, ...] = ("fast", "small")
_BEYOND_CACHE = 32 * MIB  # A smaller copy does not run at the speed of memory.
_LARGEST_FOR_PEERS = 16 * MIB  # In the suite of sizes, where they would take minutes.


@dataclass(frozen=True)
class Result:
    ratio: float
    error: float
    rates: Mapping[str, float]  # GB/s of uncompressed bytes, in each direction.

    def cells(self) -> list[str]:
        return [f"{figure:.2f}" for figure in (self.ratio, *self.rates.values())]


def _seconds(call: Callable[[], object], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def _greatest_error(x: Any, y: Any) -> float:
    before, after = np.asarray(x).ravel(), np.asarray(y).ravel()
    greatest = 0.0
    for first in range(0, before.size, MIB):
        a, b = (part[first : first + MIB].astype(np.float64) for part in (before, after))
        finite = np.isfinite(a)
        greatest = np.abs(a[finite] - b[finite]).max(initial=greatest)
    return float(greatest)


def race(entries: Mapping[str, tuple[Any, Calls]], rounds: int) -> dict[str, Result]:
    """Each contender takes a turn in each round, on its own array. The medians count."""
    blobs = {name: calls.compress() for name, (_, calls) in entries.items()}
    errors = {
        n: _greatest_error(x, calls.decompress(blobs[n])) for n, (x, calls) in entries.items()
    }
    times = defaultdict(list)
    for _ in range(rounds):
        for name, (x, calls) in entries.items():
            repeats = max(MIB // (x.nbytes + 4 * KIB), 1)
            times[name, "compress"].append(_seconds(calls.compress, repeats))
            decompress = functools.partial(calls.decompress, blobs[name])
            times[name, "decompress"].append(_seconds(decompress, repeats))
    return {
        name: Result(
            x.nbytes / getattr(blobs[name], "nbytes", len(blobs[name])),
            errors[name],
            {way: x.nbytes / statistics.median(times[name, way]) / 1e9 for way in _DIRECTIONS},
        )
        for name, (x, _) in entries.items()
    }


class Suites:
    def __init__(self, findings: Findings, peers: Sequence[Contender], effort: int) -> None:
        self._findings = findings
        self._peers = peers
        self._rounds = 5 * effort
        self._scores: dict[tuple[str, float], list[tuple[float, str]]] = defaultdict(list)

    def verdicts(self) -> list[Verdict]:
        weakest = {key: min(scores) for key, scores in self._scores.items()}
        return [
            Verdict(subject, f"{least:g}x", f"{score:.2f}x ({case})", score >= least)
            for (subject, least), (score, case) in weakest.items()
        ]

    def _race(self, entries: Mapping[str, tuple[Any, Calls]], bound: float) -> dict[str, Result]:
        results = race(entries, self._rounds)
        for name, result in results.items():
            if not result.error <= bound and name not in (peer.name for peer in self._peers):
                raise RuntimeError(f"{name} erred by {result.error}, with a bound of {bound}")
        return results

    def _compare(self, data: Data, peers: Sequence[Contender]) -> dict[str, Result]:
        x = data.values
        takers = [COPY, FAST, SMALL, *(peers if x.itemsize >= 4 and 0 < x.ndim <= 4 else ())]
        return self._race({c.name: (x, c.prepare(x, data.bound)) for c in takers}, data.bound)

    def _score_speed(
        self, subject: str, least: float, case: str, own: Result, other: Result
    ) -> None:
        for way in _DIRECTIONS:
            self._scores[subject, least].append(
                (own.rates[way] / other.rates[way], f"{case}, {way}")
            )

    def data(self, all_data: Iterable[Data]) -> Iterator[Table]:
        for data in all_data:
            results = self._compare(data, self._peers)
            self._judge_data(data, results)
            rows = [[n, *r.cells(), f"{r.error / data.bound:.2f}"] for n, r in results.items()]
            title = f"{data.name}: {data.values.dtype} {data.values.shape}, bound {data.bound:g}"
            yield Table(title, ["", "ratio", *_rate_headers(), "error / bound"], rows)

    def _judge_data(self, data: Data, results: Mapping[str, Result]) -> None:
        case = f"{data.name}, {data.bound:g}"
        fast, small = results[FAST.name], results[SMALL.name]
        for level, own, peer, least in (("fast", fast, "zfp", 1), ("small", small, "SZ3", 0.96)):
            if peer in results:
                score = own.ratio / results[peer].ratio
                self._scores[f"{level}: ratio over {peer}'s", least].append((score, case))
        for peer in (peer.name for peer in self._peers if peer.name in results):
            for level, own in (("fast", fast), ("small", small)):
                self._score_speed(f"{level}: speed over {peer}'s", 3, case, own, results[peer])
        if data.values.dtype == np.float32:
            self._judge_against_copy(case, data.values.nbytes, results)

    def _judge_against_copy(self, case: str, size: int, results: Mapping[str, Result]) -> None:
        if size < _BEYOND_CACHE:
            return
        small, copy = results[SMALL.name], results[COPY.name]
        self._score_speed("fast: speed over memcpy's", 0.5, case, results[FAST.name], copy)
        for way, least in zip(_DIRECTIONS, (0.3, 0.4), strict=True):
            score = small.rates[way] / copy.rates[way]
            self._scores[f"small: {way} over memcpy", least].append((score, case))

    def sizes(self, sizes: Sequence[int]) -> Iterator[Table]:
        names = [contender.name for contender in (COPY, FAST, SMALL, *self._peers)]
        rows = []
        for size in sizes:
            results = self._compare(
                gaussian(size), self._peers if size <= _LARGEST_FOR_PEERS else ()
            )
            self._judge_against_copy(format_size(size), size, results)
            cells = {name: " / ".join(result.cells()[1:]) for name, result in results.items()}
            rows.append([format_size(size), *(cells.get(name, "") for name in names)])
        yield Table("Gaussian weights: compress / decompress, GB/s", ["size", *names], rows)

    def calls(self, size: int) -> Iterator[Table]:
        """Other ways to call Plait, each beside the plain one: float32 into a reused buffer."""
        data = gaussian(size)
        x, bound = data.values, data.bound
        libraries = {"NumPy": x}
        if importlib.util.find_spec("torch"):
            libraries["torch"] = importlib.import_module("torch").from_numpy(x)
        else:
            self._findings.left_out["torch"] = "it is not installed"
        ways: dict[str, tuple[Any, dict[str, Any], float]] = {
            f"allocating, {name}": (array, {"reuse": False}, 0.6)
            for name, array in libraries.items()
        }
        for dtype in map(np.dtype, (np.float64, np.float16, ml_dtypes.bfloat16)):
            ways[dtype.name] = (np.resize(x, size // dtype.itemsize).astype(dtype), {}, 0.5)
        if len(launch.cores()) > 1:
            ways["2 threads"] = (x, {"threads": 2}, 1.6)
        for level in _LEVELS:
            entries = {"float32": (x, plait_calls(level, x, bound))}
            entries |= {
                n: (a, plait_calls(level, a, bound, **how)) for n, (a, how, _) in ways.items()
            }
            results = self._race(entries, bound)
            for name, (_, _, least) in ways.items():
                self._score_speed(
                    f"{name}: speed over plain", least, level, results[name], results["float32"]
                )
            rows = [[name, *result.cells()] for name, result in results.items()]
            yield Table(
                f"Level {level}, {format_size(size)}", ["", "ratio", *_rate_headers()], rows
            )
        yield self._latency({name: array[: KIB // 4] for name, array in libraries.items()}, bound)

    def _latency(self, arrays: Mapping[str, Any], bound: float) -> Table:
        entries = {
            f"{name}, {level}": (x, plait_calls(level, x, bound))
            for name, x in arrays.items()
            for level in _LEVELS
        }
        rows = []
        for name, result in self._race(entries, bound).items():
            microseconds = [KIB / rate / 1000 for rate in result.rates.values()]
            self._scores["1 KiB: 10 µs over the time", 1].append((10 / max(microseconds), name))
            rows.append([name, *(f"{one:.1f}" for one in microseconds)])
        return Table("1 KiB", ["", *(f"{way}, µs" for way in _DIRECTIONS)], rows)


def _rate_headers() -> list[str]:
    return [f"{way}, GB/s" for way in _DIRECTIONS]
