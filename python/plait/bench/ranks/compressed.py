"""Times an allreduce of real gradients between hosts: exact over Gloo, compressed over Plait."""

import numpy as np
import torch
import torch.distributed as dist

import plait
from plait.bench.cases import Case
from plait.bench.codec.data import gradients
from plait.bench.ranks import Rank
from plait.bench.ranks.groups import VERSION, process_groups
from plait.bench.ranks.timing import Entrant, Timer

REL_ERROR = 1e-3
_ROUNDS = 7


def entrants(
    rank: Rank, case: Case, gloo: dist.ProcessGroup, group: plait.Communicator
) -> dict[str, Entrant]:
    own = gradients(case.bytes, seed=rank.number)
    everyone = group.allgather(own).reshape(rank.size, -1)
    exact = everyone.sum(0, np.float64)
    allowed = rank.size * REL_ERROR * float(np.ptp(everyone))
    x, residual = np.empty_like(own), np.zeros_like(own)

    def fill(_salt: int) -> None:
        x[:] = own

    def within(error: float) -> bool:
        return bool(np.abs(x - exact).max() <= error + np.abs(exact).max() * 2**-22)

    return {
        "peer": Entrant(
            fill, lambda: dist.all_reduce(torch.from_numpy(x), group=gloo), lambda _: within(0)
        ),
        "plait": Entrant(
            fill, lambda: group.allreduce(x, rel_error=REL_ERROR), lambda _: within(allowed)
        ),
        # The last call's residual comes on top.
        "feedback": Entrant(
            fill,
            lambda: group.allreduce(x, rel_error=REL_ERROR, residual=residual),
            lambda _: within(2 * allowed),
        ),
    }


def main() -> None:
    rank = Rank.start()
    with process_groups(rank) as groups, plait.Communicator() as group:
        timer = Timer(rank)
        for case in rank.job.cases:
            timer.time_case(case, entrants(rank, case, groups["peer"], group), _ROUNDS)
        timer.save(VERSION)


if __name__ == "__main__":
    main()
