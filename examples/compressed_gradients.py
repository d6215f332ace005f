"""Trains the digits classifier on two hosts, with exact and then with compressed gradients.

The hosts are network namespaces on a 1 Gbit/s link, so this needs root. On a cluster, the one line
with `compress_gradients` is all that a script adds.
"""

import argparse
import os
import sys
import tempfile

import torch
import torch.distributed as dist
from digits_ddp import Digits, load, make_model, say, train
from torch.multiprocessing.spawn import start_processes
from torch.nn.parallel import DistributedDataParallel

import plait.distributed
from plait import _hosts


def worker(
    rank: int,
    options: argparse.Namespace,
    network: _hosts.Network,
    folder: str,
    data: tuple[Digits, Digits],
) -> None:
    network.hosts[rank].enter()
    os.environ["GLOO_SOCKET_IFNAME"] = network.hosts[rank].interface
    dist.init_process_group("plait", f"file://{folder}/store", rank=rank, world_size=2)
    rows = [f"\n{'gradients':<10} {'step time':>10} {'held-out accuracy':>19}"]
    for name in ("exact", "compressed"):
        say(f"\n{name} gradients")
        model = DistributedDataParallel(make_model())
        if name == "compressed":
            plait.distributed.compress_gradients(model, rel_error=options.rel_error)
        result = train(model, *data, options.epochs)
        rows.append(f"{name:<10} {result.step_seconds * 1e3:7.2f} ms {result.accuracy:19.1%}")
    say("\n".join(rows))
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=10, help="at least 2 (default: 10)")
    parser.add_argument("--rel-error", type=float, default=1e-3, help="(default: 1e-3)")
    options = parser.parse_args()
    if options.epochs < 2:
        parser.error("expected at least 2 epochs")
    if reason := _hosts.unavailable():
        sys.exit(reason)
    torch.set_num_threads(1)
    with _hosts.network(2, "1gbit") as network, tempfile.TemporaryDirectory() as folder:
        start_processes(worker, (options, network, folder, load()), 2, start_method="fork")


if __name__ == "__main__":
    main()
