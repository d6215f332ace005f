"""A part of PyTorch's own `distributed_test`; whole_pytorch_suite.py runs all of it."""

import collections
import json
import re
import sys
from pathlib import Path

from support.processes import run_program

# docs/pytorch.md explains these. Each must fail, and with words that match.
EXPECTED_FAILURES = {
    "test_barrier_timeout_full_group": r"does not match .Plait: barrier timed out after 1 s",
    "test_barrier_timeout_group": r"does not match .Plait: barrier timed out after 5 s",
    "test_monitored_barrier_failure_order": r"does not match .Plait: .* for ranks? 2\b",
    "test_monitored_barrier_gloo": r'does not match .Plait: .* for rank 1"',
    "test_monitored_barrier_gloo_subgroup": r'does not match .Plait: .* for rank 1"',
    "test_monitored_barrier_wait_all_ranks": r"does not match .Plait: .* for ranks 1, 2\b",
    "test_monitored_barrier_gloo_rank_0_timeout": r"ValueError: Plait: a timeout must be positive",
    "test_ddp_logging_data_cpu": r"'custom' != 'plait'",
}


def run_suite(ranks, patterns):
    """Checks the failures against those expected, and returns the tests by their outcome."""
    command = [sys.executable, Path(__file__).with_name("pytorch_suite.py"), *patterns]
    output = run_program(command, env={"WORLD_SIZE": str(ranks)}, timeout=550).stdout
    reports = [json.loads(line) for line in output.splitlines() if line.startswith('{"test"')]
    outcomes, surprises = collections.defaultdict(list), []
    for report in reports:
        name, outcome, detail = report["test"], report["outcome"], report["detail"]
        outcomes[outcome].append(name)
        words = EXPECTED_FAILURES.get(name)
        expected = re.search(words, detail) if words else outcome == "passed"
        if outcome != "skipped" and not expected:
            surprises.append(f"{name} {outcome}\n{detail}")
    assert not surprises, "\n".join(surprises)
    return outcomes


def test_a_part_with_3_ranks():
    part = [
        "test_DistributedDataParallelCPU",
        "test_all_gather_coalesced_group",
        "test_all_reduce_coalesced_max",
        "test_all_reduce_sum_async",
        "test_all_to_all_single_unequal_split_complex",
        "test_batch_isend_irecv_gloo_tags",
        "test_get_future",
        "test_reduce_group_product",
        "test_scatter_object_list",
        "test_send_recv_any_source_autograd_profiler",
        "test_sparse_all_reduce_sum",
    ]
    assert run_suite(3, part) == {"passed": part}
