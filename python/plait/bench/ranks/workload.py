"""One rank's data for a collective. All values are small integers, so sums are exact."""

import functools
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

import plait
from plait.bench.cases import Case
from plait.bench.ranks import Rank

Array = NDArray[np.float32]

ROOT = 0
_IN_PLACE = ("allreduce", "reduce", "broadcast", "sendrecv", "barrier")
_PERIOD = 4093  # A prime, so that a piece in the wrong place shows.


class Buffers:
    """Enough memory for the largest of the cases."""

    def __init__(self, rank: Rank, allocate: Callable[[int], Array]) -> None:
        count = max(rank.size, *(case.bytes // 4 for case in rank.job.cases))
        self.input = allocate(count)
        self.output = allocate(count)


class Workload:
    """A call in place uses `output` alone."""

    def __init__(self, case: Case, buffers: Buffers, rank: Rank) -> None:
        self.collective = case.collective
        self.rank = rank.number
        self.size = rank.size
        in_place = case.collective in _IN_PLACE
        self._part = part = max(1, case.bytes // 4 // (1 if in_place else rank.size))
        whole = part * rank.size
        at_root = whole if rank.number == ROOT else 0
        inputs, outputs = {
            "allgather": (part, whole),
            "gather": (part, at_root),
            "scatter": (at_root, part),
            "reduce_scatter": (whole, part),
            "alltoall": (whole, whole),
        }.get(case.collective, (0, part))
        self.input = buffers.input[:inputs]
        self.output = buffers.output[:outputs]

    def fill(self, salt: int) -> None:
        source = self.output
        if self.collective not in _IN_PLACE:
            self.output.fill(-1)
            source = self.input
        rows, rest = _periods(source)
        row = _pattern() + _offset(self.rank, salt)
        rows[:] = row
        rest[:] = row[: len(rest)]

    def correct(self, salt: int) -> bool:
        everyone = range(self.size)
        my_part = self._part * self.rank
        match self.collective:
            case "reduce" | "gather" if self.rank != ROOT:
                return True
            case "allreduce" | "reduce":
                return _holds_sum(self.output, everyone, salt)
            case "broadcast":
                return _holds_sum(self.output, [ROOT], salt)
            case "scatter":
                return _holds_sum(self.output, [ROOT], salt, my_part)
            case "reduce_scatter":
                return _holds_sum(self.output, everyone, salt, my_part)
            case "allgather" | "gather" | "alltoall":
                first = my_part if self.collective == "alltoall" else 0
                parts = enumerate(self.output.reshape(self.size, -1))
                return all(_holds_sum(part, [rank], salt, first) for rank, part in parts)
            case "sendrecv":
                return _holds_sum(self.output, [self.rank - self.rank % 2], salt)
        return self.collective == "barrier"


def communicator_call(group: plait.Communicator, data: Workload) -> Callable[[], object]:
    x, out = data.input, data.output
    calls: dict[str, Callable[[], object]] = {
        "barrier": group.barrier,
        "allreduce": lambda: group.allreduce(out),
        "reduce": lambda: group.reduce(out, ROOT),
        "broadcast": lambda: group.broadcast(out, ROOT),
        "allgather": lambda: group.allgather(x, out=out),
        "gather": lambda: group.gather(x, ROOT, out=out),
        "scatter": lambda: group.scatter(x, ROOT, out=out),
        "reduce_scatter": lambda: group.reduce_scatter(x, out=out),
        "alltoall": lambda: group.alltoall(x, out=out),
        "sendrecv": paired(data, group.send, group.recv, out),
    }
    return calls[data.collective]


def paired(
    data: Workload, send: Callable[..., object], receive: Callable[..., object], tensor: object
) -> Callable[[], object]:
    """Each even rank sends to the next rank, if there is one."""
    if data.rank % 2:
        return functools.partial(receive, tensor, data.rank - 1)
    if data.rank + 1 < data.size:
        return functools.partial(send, tensor, data.rank + 1)
    return lambda: None


@functools.cache
def _pattern() -> Array:
    return np.arange(_PERIOD, dtype=np.float32)


def _offset(rank: int, salt: int) -> np.float32:
    return np.float32(rank + salt % 1021)


def _periods(array: Array) -> tuple[Array, Array]:
    cut = len(array) - len(array) % _PERIOD
    return array[:cut].reshape(-1, _PERIOD), array[cut:]


def _holds_sum(array: Array, ranks: Iterable[int], salt: int, first: int = 0) -> bool:
    """Whether `array` is the sum of what `ranks` wrote, from their element `first` on."""
    offsets = [_offset(rank, salt) for rank in ranks]
    row = np.roll(_pattern(), -first) * len(offsets) + sum(offsets)
    rows, rest = _periods(array)
    return bool((rows == row).all() and (rest == row[: len(rest)]).all())
