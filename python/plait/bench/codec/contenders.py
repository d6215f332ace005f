"""Plait and its peers, each with one thread and the same absolute bound."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import plait
from plait._codec import Level
from plait._libraries import library_of


@dataclass(frozen=True)
class Calls:
    compress: Callable[[], Any]
    decompress: Callable[[Any], Any]


@dataclass(frozen=True)
class Contender:
    name: str
    prepare: Callable[[Any, float], Calls]  # For an array and a bound.
    is_peer: bool = True


def plait_calls(level: Level, x: Any, bound: float, threads: int = 1, reuse: bool = True) -> Calls:
    buffer = restored = None
    if reuse:
        library = library_of(x, "x")
        buffer = library.empty((plait.max_compressed_bytes(x),), "uint8", 1)
        restored = library.empty(tuple(x.shape), library.dtype_name(x), x.itemsize)
    return Calls(
        lambda: plait.compress(x, bound, level, out=buffer, threads=threads),
        lambda blob: plait.decompress(blob, out=restored, threads=threads),
    )


def _copy_calls(x: Any, bound: float) -> Calls:
    copy = np.empty_like(x)

    def copy_from(source: Any, target: Any) -> Any:
        np.copyto(target, source)
        return target

    return Calls(
        functools.partial(copy_from, x, copy), functools.partial(copy_from, target=np.empty_like(x))
    )


COPY = Contender("memcpy", _copy_calls, is_peer=False)
FAST = Contender("Plait fast", functools.partial(plait_calls, "fast"), is_peer=False)
SMALL = Contender("Plait small", functools.partial(plait_calls, "small"), is_peer=False)


def _zfp(zfpy: Any) -> list[Contender]:
    def prepare(x: Any, bound: float) -> Calls:
        return Calls(lambda: zfpy.compress_numpy(x, tolerance=bound), zfpy.decompress_numpy)

    return [Contender("zfp", prepare)]


def _sz3(pysz: Any) -> list[Contender]:
    def prepare(x: Any, bound: float) -> Calls:
        config = pysz.szConfig()
        config.errorBoundMode = pysz.szErrorBoundMode.ABS
        config.absErrorBound = bound
        return Calls(
            lambda: pysz.sz.compress(x, config)[0],
            lambda blob: pysz.sz.decompress(blob, x.dtype.type, x.shape)[0],
        )

    return [Contender("SZ3", prepare)]


def _blosc2(blosc2: Any) -> list[Contender]:
    def prepare(codec: Any, shuffle: Any, x: Any, bound: float) -> Calls:
        # It has no bound, so it keeps the mantissa bits that the largest value needs.
        largest = float(np.abs(x[np.isfinite(x)]).max(initial=0))
        needed = math.frexp(largest)[1] - math.frexp(bound)[1]
        options = {
            "codec": codec,
            "clevel": 1,
            "typesize": x.itemsize,
            "nthreads": 1,
            "filters": [blosc2.Filter.TRUNC_PREC, shuffle],
            "filters_meta": [min(max(needed, 1), np.finfo(x.dtype).nmant), 0],
        }
        restored = np.empty_like(x)

        def decompress(blob: bytes) -> Any:
            blosc2.decompress2(blob, dst=restored, nthreads=1)
            return restored

        return Calls(lambda: blosc2.compress2(x, **options), decompress)

    return [
        Contender(
            "Blosc2 LZ4", functools.partial(prepare, blosc2.Codec.LZ4, blosc2.Filter.BITSHUFFLE)
        ),
        Contender(
            "Blosc2 zstd", functools.partial(prepare, blosc2.Codec.ZSTD, blosc2.Filter.SHUFFLE)
        ),
    ]


PEERS: dict[str, Callable[[Any], list[Contender]]] = {"zfpy": _zfp, "pysz": _sz3, "blosc2": _blosc2}
