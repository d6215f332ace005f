import pytest

from c10d import conformance
from c10d.harness import backend_of, run_group


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_on_one_host(ranks):
    def main(rank):
        assert (backend_of().hosts, backend_of().engine) == ([0] * ranks, "")
        conformance.run_all()

    run_group(ranks, main)


@pytest.mark.parametrize("hosts", [[1, 1], [2, 2], [1, 3, 2]], ids=str)
def test_across_hosts(hosts):
    def main(rank):
        placed = [host for host, ranks in enumerate(hosts) for _ in range(ranks)]
        assert (backend_of().hosts, backend_of().engine) == (placed, "gloo")
        conformance.run_all()

    run_group(hosts, main, timeout=120)
