"""Compressed collectives and messages between real hosts."""

import ml_dtypes
import numpy as np
import pytest

import plait
from support.groups import run_group
from support.launchers import needs_module
from support.processes import run_ranks


def values(rank, dtype, count=200_000):
    return np.random.default_rng(rank).normal(0, 1, count).astype(dtype)


def error(x, exact):
    return np.abs(x.astype("f8") - exact).max()


def check_between_hosts(comm):
    for dtype in (np.float32, np.float64, np.float16, ml_dtypes.bfloat16):
        everyone = np.array([values(rank, dtype) for rank in range(comm.size)], "f8")
        exact, bound = everyone.sum(0), 0.02 * np.ptp(everyone)
        rounding = 2 * np.abs(exact).max() * float(ml_dtypes.finfo(dtype).eps)

        before = comm.traffic.engine_sent
        x = comm.iallreduce(values(comm.rank, dtype), rel_error=0.02).wait()
        assert comm.traffic.engine_sent - before < x.nbytes / 2
        assert 0 < error(x, exact) <= comm.size * bound + rounding
        assert len({row.tobytes() for row in comm.allgather(x[None])}) == 1

        own = values(comm.rank, dtype)
        assert 0 < error(comm.allgather(own[None], max_error=0.1, level="fast"), everyone) <= 0.1
        assert 0 < error(comm.broadcast(own, 2, max_error=0.1), everyone[2]) <= 0.1
        if comm.rank == 0:
            comm.send(values(0, dtype), 2, rel_error=0.02)
        if comm.rank == 2:
            comm.recv(own, 0)
            assert 0 < error(own, everyone[0]) <= 0.02 * np.ptp(everyone[0])

    dates = np.arange(50_000).astype("M8[s]")
    assert (comm.broadcast(dates + 60 * comm.rank, max_error=0) == dates).all()

    for dtype in (np.float32, np.float16, ml_dtypes.bfloat16):
        for op, factor, scale in [("sum", None, 3), ("avg", None, 1), ("premul_sum", 0.25, 0.75)]:
            residual, total = np.zeros(40_000, dtype), 0
            for _ in range(30):
                x = np.full(40_000, (1 + comm.rank) / 128, dtype)
                comm.allreduce(x, op, factor=factor, max_error=0.05, residual=residual)
                total += x.astype("f8")
            allowed = 0.055 * (1 if op == "avg" else comm.size)
            assert error(total, 30 * scale * 2 / 128) <= allowed, (dtype, op)

    x = comm.allreduce(values(0, "f4"), "premul_sum", factor=-1e-4, rel_error=1e-3)
    assert error(x, -3e-4 * values(0, "f8")) <= 3e-7 * np.ptp(values(0, "f8"))


def test_bounds_hold_between_hosts():
    needs_module("torch")

    def main(_):
        with plait.Communicator(timeout=60) as comm:
            check_between_hosts(comm)

    run_ranks([2, 1], main, timeout=120)


def test_one_host_stays_exact_and_still_checks_the_arguments():
    def main(comm):
        x = values(0, "f4")
        assert (comm.allreduce(x.copy(), max_error=1) == 2 * x).all()
        for options, kind, pattern in [
            ({"max_error": 1, "rel_error": 1}, TypeError, "either"),
            ({"max_error": float("nan")}, ValueError, "max_error is nan"),
            ({"max_error": 1, "level": "tiny"}, ValueError, "'tiny'"),
            ({"level": "fast"}, TypeError, "max_error"),
            ({"residual": x.copy()}, TypeError, "max_error"),
            ({"max_error": 1, "residual": x}, ValueError, "of its own"),
            ({"max_error": 1, "residual": x[1:].copy()}, ValueError, "as large"),
            ({"max_error": 1, "residual": np.zeros_like(x, "i4")}, TypeError, "dtype"),
            ({"max_error": 1, "op": "max"}, ValueError, "sum"),
        ]:
            with pytest.raises(kind, match=pattern):
                comm.allreduce(x, **options)
        with pytest.raises(ValueError, match="read-only"):
            comm.broadcast(b"root", max_error=0)

    run_group(2, main)
