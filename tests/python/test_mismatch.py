"""Ranks that disagree get an error that shows what they passed, and never each other's data."""

import numpy as np
import pytest

from support.groups import fails, run_group

# What rank 1 does when `odd`, what the others do, and what the message must show.
CASES = {
    "collective": (
        lambda call, x, odd: call("broadcast" if odd else "allreduce", x),
        ["broadcast", "allreduce"],
    ),
    "barrier": (
        lambda call, x, odd: call("barrier") if odd else call("allreduce", x),
        ["barrier", "allreduce"],
    ),
    "size": (lambda call, x, odd: call("allreduce", x[: 5 if odd else None]), [r"\b5\b"]),
    "empty": (lambda call, x, odd: call("allreduce", x[: 0 if odd else None]), [r"\b0\b"]),
    "dtype": (
        lambda call, x, odd: call("allreduce", x.view("i8") if odd else x),
        ["int64", "float64"],
    ),
    "opaque dtype": (
        lambda call, x, odd: call("broadcast", x.view("M8[s]" if odd else "M8[ms]"), 1),
        ["opaque"],
    ),
    "op": (lambda call, x, odd: call("allreduce", x, "max" if odd else "sum"), ["max", "sum"]),
    "root": (lambda call, x, odd: call("broadcast", x, 1 if odd else 0), ["root=0", "root=1"]),
    "no root": (lambda call, x, odd: call("broadcast", x, 0 if odd else 1), ["root=0", "root=1"]),
    "reduce root": (lambda call, x, odd: call("reduce", x, 1 if odd else 0), ["root=0", "root=1"]),
    "gathered size": (
        lambda call, x, odd: call("allgather", x[: 1 if odd else 2], out=x[: 3 if odd else 6]),
        ["allgather"],
    ),
    "counts": (
        lambda call, x, odd: call(
            "allgather", x[:2], out=x[:6], counts=[1, 2, 3] if odd else [2, 2, 2]
        ),
        ["allgather"],
    ),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("count", "background"), [(6, False), (6, True), (600_000, False)])
def test_collectives(case, count, background):
    disagree, patterns = CASES[case]

    def main(comm):
        def call(name, *args, **options):
            if background:
                work = getattr(comm, f"i{name}")(*args, **options)
                return work.wait()
            return getattr(comm, name)(*args, **options)

        x = np.full(count, comm.rank + 1.0)
        with fails("mismatch", "rank 1", *patterns):
            disagree(call, x, comm.rank == 1)
            comm.barrier()  # A rank that only sent may learn of it here.
        # Ranks that agree with their root may have its data; the odd one has nobody's.
        assert set(np.unique(x)) <= ({2} if comm.rank == 1 else {1, 3})
        for later in (comm.barrier, lambda: comm.irecv(x).wait(), lambda: comm.split(0)):
            with fails("mismatch", *patterns):
                later()
        assert comm.failure.code == "mismatch"

    run_group(3, main)


def test_an_alltoall_part_that_its_receiver_does_not_expect():
    def main(comm):
        out = np.zeros(3 if comm.rank else 2)
        with fails("mismatch", "alltoall"):
            comm.alltoall(np.ones(2), out=out, out_counts=[2, 1] if comm.rank else [1, 1])
            comm.barrier()
        assert comm.rank == 0 or not out[:2].any()

    run_group(2, main)


@pytest.mark.parametrize(
    ("sent", "patterns"),
    [
        (np.ones(3, "f4"), [r"\b3\b", r"\b4\b"]),
        (np.ones(500_000, "f4"), ["500000", r"\b4\b"]),
        (np.ones(4, "i4"), ["int32", "float32"]),
    ],
)
def test_a_mismatched_send_fails_its_receiver(sent, patterns):
    def main(comm):
        out = np.zeros(4, "f4")
        with fails("mismatch", *patterns):
            if comm.rank == 0:
                comm.recv(out, 1)
            else:
                comm.send(sent, 0)
                comm.barrier()
        assert not out.any()

    run_group(2, main)


def test_a_failed_subgroup_leaves_its_parent_usable():
    def main(comm):
        with fails("mismatch"):
            comm.split(0).allreduce(np.ones(1 + comm.rank))
        assert comm.allreduce(np.ones(1)) == 2

    run_group(2, main)
