"""The ratios that Plait aims for. A ratio is the peer's time over Plait's."""

from dataclasses import replace

from plait.bench.cases import DDP, DDP_WITH_VIEWS, KIB, MIB
from plait.bench.comparison import Target

_SMALL = 64 * KIB
_WITHIN_A_TENTH = 1 / 1.1


def _for_both_faces(*targets: Target) -> list[Target]:
    return [
        replace(target, subject=f"{face} {target.subject}", contender=contender)
        for face, contender in (("PyTorch", "plait"), ("NumPy", "numpy"))
        for target in targets
    ]


PYTHON_ALLREDUCE = _for_both_faces(
    Target("allreduce up to 64 KiB", 40, largest=_SMALL),
    Target("allreduce at 1 MiB", 10, smallest=MIB, largest=MIB),
    Target("allreduce from 16 MiB", 6, smallest=16 * MIB),
)

PYTHON_OTHERS = _for_both_faces(
    Target("others up to 64 KiB", 20, largest=_SMALL),
    Target("others above 64 KiB", 3, smallest=_SMALL + 1),
)

ALLREDUCE = [
    Target("C++ allreduce, near cores", 1.6, mean=True, cores="near"),
    Target("C++ allreduce, far cores", 1.4, mean=True, cores="far"),
    Target("C++ allreduce", 1),
    Target("C++ allreduce, resident, from 64 KiB", 2.5, "resident", mean=True, smallest=_SMALL),
]

OTHER_COLLECTIVES = [
    Target("C++ others", 1, mean=True),
    Target("C++ others", _WITHIN_A_TENTH),
    Target("C++ others, resident, from 64 KiB", 1.5, "resident", mean=True, smallest=_SMALL),
]

DDP_STEP = [Target("DDP step", 1.8, collectives=[case]) for case in (DDP, DDP_WITH_VIEWS)]

CROWDED = [Target("4 ranks on 2 cores", 1, ranks=4)]

COMPRESSED = [Target("Compressed allreduce, 1 Gbit/s", 4, smallest=16 * MIB, largest=16 * MIB)]

STAGING_BYTES = 8 * MIB

# A reduce-scatter and an allgather read just under twice the tensor, however many ranks there are.
ALLREDUCE_READS = 2


def bare_engine(setting: str) -> Target:
    return Target(f"{setting}, 1 rank a host, from 1 MiB", _WITHIN_A_TENTH, smallest=MIB)


def flat_gloo(setting: str) -> Target:
    subject = f"{setting}, 2 ranks a host, from 1 MiB"
    return Target(subject, 1.3, collectives=["allreduce"], smallest=MIB, ranks=4)
