"""Runs one launch of the C++ timing program, or of a Python rank program."""

import importlib.util
import socket
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from plait._hosts import Host, Network
from plait.bench import launch
from plait.bench.cases import Case
from plait.bench.comparison import Round, read_rounds
from plait.bench.installation import Installation, MissingError
from plait.bench.ranks import Job

_COMMON = {
    **launch.KEEP_MEMORY,
    "PLAIT_TIMEOUT": "60",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


@dataclass(frozen=True)
class Timing:
    rounds: list[Round]
    version: str

    @staticmethod
    def read(folder: Path) -> "Timing":
        first_line = (folder / "version").read_text().splitlines()[0]
        return Timing(read_rounds(folder), " ".join(first_line.partition(", package")[0].split()))


@dataclass(frozen=True)
class NativeJob:
    installation: Installation
    variables: Mapping[str, str]
    cases: Sequence[Case]
    cpus: Sequence[int]
    effort: int

    def on_one_host(self, ranks: int) -> Timing:
        with launch.workspace(ranks) as folder, launch.one_host() as host:
            return self._run(folder, host, ["-n", str(ranks), *self._program(folder, "host")], {})

    def between_hosts(self, network: Network) -> Timing:
        """One rank on each host, under Open MPI. Its launcher runs on the switch."""
        with launch.workspace(len(network.hosts)) as folder:
            ranks = network.mpi_ranks([1] * len(network.hosts), *self._program(folder, "engine"))
            return self._run(folder, network.switch, ranks, network.mpi_variables())

    def _program(self, folder: Path, mode: str) -> list[str]:
        return [
            str(self.installation.timing_program()),
            *(str(folder), ",".join(map(str, self.cpus)), str(self.effort), mode),
            *(f"{case.collective}:{case.bytes}" for case in self.cases),
        ]

    def _run(self, folder: Path, host: Host, ranks: list[str], more: Mapping[str, str]) -> Timing:
        words = host.command(*self.installation.launcher(), *ranks)
        variables = {**_COMMON, **self.variables, **more}
        launch.run(self.installation.command(*words, variables=variables))
        return Timing.read(folder)


def time_torch(program: str, job: Job, hosts: Sequence[Host]) -> Timing:
    """Runs one rank of a program under `ranks` for each entry of `hosts`."""
    if importlib.util.find_spec("torch") is None:
        raise MissingError("PyTorch is not installed")
    with launch.workspace(len(hosts)) as folder:
        launch.run(*rank_commands(program, job, hosts, folder))
        return Timing.read(folder)


def rank_commands(
    program: str, job: Job, hosts: Sequence[Host], folder: Path
) -> list[launch.Command]:
    job.save(folder)
    return as_torchrun([sys.executable, "-m", f"plait.bench.ranks.{program}", str(folder)], hosts)


def as_torchrun(words: Sequence[str], hosts: Sequence[Host]) -> list[launch.Command]:
    """One rank of `words` for each entry of `hosts`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    commands = []
    for rank, host in enumerate(hosts):
        variables = {
            "RANK": str(rank),
            "WORLD_SIZE": str(len(hosts)),
            "LOCAL_RANK": str(hosts[:rank].count(host)),
            "LOCAL_WORLD_SIZE": str(hosts.count(host)),
            "MASTER_ADDR": hosts[0].address,
            "MASTER_PORT": str(port),
            "GLOO_SOCKET_IFNAME": host.interface,
        }
        commands.append(launch.Command(host.command(*words), _COMMON | variables))
    return commands
