"""What can be timed, and the part of it that one run asks for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

KIB = 1 << 10
MIB = 1 << 20

COLLECTIVES = (
    "allreduce",
    "reduce",
    "broadcast",
    "allgather",
    "gather",
    "scatter",
    "reduce_scatter",
    "alltoall",
    "sendrecv",
    "barrier",
)
OTHERS = COLLECTIVES[1:]

# A training step counts as a case too. Its size is that of the gradients.
DDP = "default buckets"
DDP_WITH_VIEWS = "gradient_as_bucket_view"

# Each uneven size is an odd number of float32 values, and so is its half.
SIZES = (8, 64, 508, 4 * KIB, 20_012, 64 * KIB, 300_012, MIB, 5_000_012, 16 * MIB, 128 * MIB)

_UNITS = {"G": 1 << 30, "M": MIB, "K": KIB, "": 1}
_LARGEST = 4 << 30  # MPI counts elements in an int.


class Case(NamedTuple):
    """A collective, and the size of the largest tensor that one rank passes to it."""

    collective: str
    bytes: int

    def __str__(self) -> str:
        return f"{self.collective}, {format_size(self.bytes)}" if self.bytes else self.collective


@dataclass(frozen=True)
class Request:
    """The filters of one run. An empty one leaves the choice to each suite."""

    collectives: Sequence[str] = ()
    sizes: Sequence[int] = ()
    peers: Sequence[str] = ()
    tunings: Sequence[str] = ()
    ranks: Sequence[int] = ()
    links: Sequence[str] = ()
    effort: int = 1

    def wants_peer(self, name: str) -> bool:
        return not self.peers or name in self.peers

    def wants_tuning(self, name: str) -> bool:
        return not self.tunings or name in self.tunings

    def cases(self, collectives: Sequence[str], sizes: Sequence[int]) -> list[Case]:
        """The wanted ones of a suite's collectives, at the wanted sizes or else at the suite's."""
        return [
            Case(collective, size)
            for collective in collectives
            if collective in (self.collectives or collectives)
            for size in ([0] if collective == "barrier" else sorted(set(self.sizes or sizes)))
        ]


def parse_size(text: str) -> int:
    """Bytes from a text such as "508", "64K" or "16MiB"."""
    match = re.fullmatch(r"(\d+)(?:([KMG])(?:iB)?|B)?", text, re.IGNORECASE)
    size = int(match[1]) * _UNITS[(match[2] or "").upper()] if match else 0
    if not 0 < size <= _LARGEST or size % 4:
        raise ValueError(f"{text!r} is not a multiple of 4 bytes up to 4G, such as 508, 64K or 16M")
    return size


def format_size(size: int) -> str:
    for prefix, unit in _UNITS.items():
        if prefix and size >= unit and size % unit == 0:
            return f"{size // unit} {prefix}iB"
    return f"{size:,} B"
