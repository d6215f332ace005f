"""Separate hosts on one machine, as network namespaces. Benchmarks and tests use them.

The namespaces have no names. Only file descriptors and the processes inside keep them alive, so
the kernel removes them and their links however their owner ends.
"""

import ctypes
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

_CLONE_NEWNET = 0x40000000
_SUBNET = "10.77.0"
_MAX_HOSTS = 253


@dataclass(frozen=True)
class Host:
    """A network namespace, and the address and interface that others reach it by."""

    path: str
    address: str
    interface: str

    def command(self, *arguments: str) -> list[str]:
        """The command line that runs `arguments` on this host."""
        return ["nsenter", f"--net={self.path}", "--", *arguments]

    def enter(self) -> None:
        """Moves the calling thread, and all that it starts afterwards, to this host."""
        with open(self.path, "rb") as namespace:
            _call_libc("setns", namespace.fileno(), _CLONE_NEWNET)


@dataclass(frozen=True)
class Network:
    """Hosts on one bridge. The bridge is in `switch`, where a launcher can run."""

    hosts: list[Host]
    switch: Host

    def mpi_ranks(self, counts: Sequence[int], *arguments: str) -> list[str]:
        """What to give Open MPI's `mpirun`, on the switch, for so many ranks on each host."""
        words = []
        for host, count in zip(self.hosts, counts, strict=True):
            words += [":", "-n", str(count), *host.command(*arguments)]
        return words[1:]

    def mpi_variables(self) -> dict[str, str]:
        """Keeps those ranks to TCP, and lets them reach their launcher."""
        return {
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_btl": "self,tcp",
            "OMPI_MCA_btl_tcp_if_include": self.hosts[0].interface,
            "PMIX_MCA_ptl_tcp_remote_connections": "1",
            "PMIX_MCA_ptl_tcp_if_include": self.switch.interface,
        }


def unavailable() -> str | None:
    """Why this process cannot make hosts, or None if it can."""
    for program in ("ip", "tc", "nsenter"):
        if shutil.which(program) is None:
            return f"network namespaces need the program {program}"
    try:
        os.close(_new_namespace())
    except OSError as error:
        return f"network namespaces need root ({error.strerror})"
    return None


@contextmanager
def isolated_host() -> Iterator[Host]:
    """A host that has only loopback."""
    with _host("127.0.0.1", "lo") as host:
        yield host


@contextmanager
def network(count: int, rate: str | None = None) -> Iterator[Network]:
    """`count` hosts. `rate`, such as "1gbit", limits each host's link in both directions."""
    if not 1 <= count <= _MAX_HOSTS:
        raise ValueError(f"{count} hosts were asked for; a network has 1 to {_MAX_HOSTS}")
    with ExitStack() as stack:
        switch = stack.enter_context(_host(f"{_SUBNET}.254", "bridge0"))
        _run(switch, "ip", "link", "add", "name", switch.interface, "type", "bridge")
        _bring_up(switch)
        hosts = [stack.enter_context(_host(f"{_SUBNET}.{i + 1}", "eth0")) for i in range(count)]
        for index, host in enumerate(hosts):
            port = f"port{index}"
            peer = ("peer", "name", host.interface, "netns", host.path)
            _run(switch, "ip", "link", "add", "name", port, "type", "veth", *peer)
            _run(switch, "ip", "link", "set", "dev", port, "master", switch.interface, "up")
            _bring_up(host)
            if rate is not None:
                _limit_rate(host, host.interface, rate)
                _limit_rate(switch, port, rate)
        yield Network(hosts, switch)


@contextmanager
def _host(address: str, interface: str) -> Iterator[Host]:
    descriptor = _new_namespace()
    try:
        host = Host(f"/proc/{os.getpid()}/fd/{descriptor}", address, interface)
        _run(host, "ip", "link", "set", "dev", "lo", "up")
        yield host
    finally:
        os.close(descriptor)


def _new_namespace() -> int:
    def unshare() -> int:
        _call_libc("unshare", _CLONE_NEWNET)
        return os.open("/proc/thread-self/ns/net", os.O_RDONLY)

    # Unsharing moves the thread that does it, so a short-lived one does.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(unshare).result()


def _bring_up(host: Host) -> None:
    _run(host, "ip", "address", "add", f"{host.address}/24", "dev", host.interface)
    _run(host, "ip", "link", "set", "dev", host.interface, "addrgenmode", "none")
    _run(host, "ip", "link", "set", "dev", host.interface, "up")


def _limit_rate(host: Host, interface: str, rate: str) -> None:
    bucket = ("tbf", "rate", rate, "burst", "256kb", "latency", "50ms")
    _run(host, "tc", "qdisc", "add", "dev", interface, "root", *bucket)


def _run(host: Host, *arguments: str) -> None:
    subprocess.run(host.command(*arguments), check=True)


def _call_libc(function: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
