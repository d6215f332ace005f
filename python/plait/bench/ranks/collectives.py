"""Times torch.distributed over Gloo and over Plait, and `plait.Communicator` with NumPy."""

from collections.abc import Callable
from functools import partial

import torch
import torch.distributed as dist

import plait
from plait.bench.ranks import Rank
from plait.bench.ranks.groups import VERSION, process_groups
from plait.bench.ranks.timing import Entrant, Timer
from plait.bench.ranks.workload import ROOT, Buffers, Workload, communicator_call, paired


def torch_call(group: dist.ProcessGroup, data: Workload) -> Callable[[], object]:
    x, out = torch.from_numpy(data.input), torch.from_numpy(data.output)

    def parts_at_root(whole: torch.Tensor) -> list[torch.Tensor] | None:
        return list(whole.tensor_split(data.size)) if data.rank == ROOT else None

    send, receive = partial(dist.send, group=group), partial(dist.recv, group=group)
    calls: dict[str, Callable[[], object]] = {
        "barrier": partial(dist.barrier, group=group),
        "allreduce": partial(dist.all_reduce, out, group=group),
        "reduce": partial(dist.reduce, out, ROOT, group=group),
        "broadcast": partial(dist.broadcast, out, ROOT, group=group),
        "allgather": partial(dist.all_gather_into_tensor, out, x, group=group),
        "gather": partial(dist.gather, x, parts_at_root(out), ROOT, group=group),
        "scatter": partial(dist.scatter, out, parts_at_root(x), ROOT, group=group),
        "reduce_scatter": partial(dist.reduce_scatter_tensor, out, x, group=group),
        "alltoall": partial(dist.all_to_all_single, out, x, group=group),
        "sendrecv": paired(data, send, receive, out),
    }
    return calls[data.collective]


def main() -> None:
    rank = Rank.start()
    buffers = Buffers(rank, lambda count: torch.empty(count).numpy())
    with process_groups(rank) as groups:
        communicator = plait.Communicator() if rank.job.one_host else None
        timer = Timer(rank)
        for case in rank.job.cases:
            data = Workload(case, buffers, rank)
            calls = {name: torch_call(group, data) for name, group in groups.items()}
            if communicator is not None:
                calls["numpy"] = communicator_call(communicator, data)
            timer.time_case(
                case, {name: Entrant(data.fill, call, data.correct) for name, call in calls.items()}
            )
        timer.save(VERSION)


if __name__ == "__main__":
    main()
