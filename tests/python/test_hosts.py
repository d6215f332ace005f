"""The namespaces and processes that other tests and the benchmarks stand on."""

import os
import socket
import subprocess
import sys
import time

import pytest

from support.processes import forked, network, run_programs, run_ranks


def test_hosts_reach_each_other_and_nothing_else():
    listening = forked.Event()

    def main(rank):
        address = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
        if rank == 0:
            with socket.create_server(address) as server:
                listening.set()
                peers = {server.accept()[1][0] for _ in range(2)}
            assert len(peers) == 2
        else:
            listening.wait()
            socket.create_connection(address).close()
        return sorted(name for _, name in socket.if_nameindex() if name.startswith(("lo", "eth")))

    assert run_ranks([2, 1], main) == [["eth0", "lo"]] * 3


def test_a_network_has_its_rate_and_leaves_no_trace():
    before = socket.if_nameindex(), os.listdir("/proc/self/fd")
    with network(2, rate="100mbit") as made:
        shown = subprocess.check_output(made.hosts[1].command("tc", "qdisc"), text=True)
        assert "rate 100Mbit" in shown
        assert socket.if_nameindex() == before[0]
    assert os.listdir("/proc/self/fd") == before[1]


@pytest.mark.parametrize(
    ("function", "report"),
    [
        (lambda rank: 1 / rank, r"(?s)rank 0: .*ZeroDivisionError"),
        (lambda rank: rank and os._exit(3), "rank 1: ended with exit code 3"),
        (lambda rank: time.sleep(60 * rank), "rank 1 did not finish"),
    ],
)
def test_a_failing_rank_fails_the_test(function, report):
    with pytest.raises(pytest.fail.Exception, match=report):
        run_ranks(2, function, timeout=1)


def test_a_failing_program_fails_the_test():
    with pytest.raises(pytest.fail.Exception, match=r"exit codes \[0, 1\]"):
        run_programs(2, [sys.executable, "-c", "import os; exit(int(os.environ['RANK']))"])
