"""Runs PyTorch's own `distributed_test` against the backend: python pytorch_suite.py [PATTERN...]

WORLD_SIZE gives the number of ranks. This is a program of its own, because importing that suite
changes torch's global state. It prints each test's outcome as a line of JSON.
"""

import fnmatch
import json
import multiprocessing
import os
import re
import sys
import unittest
from unittest import mock

os.environ |= {
    "BACKEND": "plait",
    "CUDA_VISIBLE_DEVICES": "",  # The suite's GPU tests want one device for each rank.
    "OMP_NUM_THREADS": "1",
    "TORCH_DISABLE_ADDR2LINE": "1",
}

import torch._dynamo  # noqa: F401 - once here, and not in every forked rank
from torch.testing._internal import common_distributed, common_utils

import plait._torch  # noqa: F401

# The reasons for a skip that only name another backend, and need no GPU.
OTHER_BACKENDS_ONLY = re.compile(
    r"(?i)only (supported on )?(gloo|mpi|nccl)\b(?!.*cuda)|gloo batch send|requires backend plait"
)


def unless_by_name(skip):
    def decide(*arguments):
        return (
            (lambda test: test) if OTHER_BACKENDS_ONLY.search(arguments[-1]) else skip(*arguments)
        )

    return decide


def load_suite():
    for backends in common_distributed.DistTestCases.backend_feature.values():
        backends.add("plait")
    for name in ("skip_but_pass_in_sandcastle", "skip_but_pass_in_sandcastle_if"):
        setattr(common_utils, name, unless_by_name(getattr(common_utils, name)))
    # These tests use the subgroup of ranks 1 and 2, yet ask for 8 ranks.
    common_distributed.skip_if_small_worldsize = unittest.skipIf(
        int(os.environ["WORLD_SIZE"]) < 3, "needs 3 ranks"
    )

    from torch.testing._internal.distributed import distributed_test

    class Suite(distributed_test.TestDistBackend, distributed_test.DistributedTest._DistTestBase):
        def setUp(self):
            super().setUp()
            self._start_processes(multiprocessing.get_context("fork").Process)

        def _test_accumulate_gradients_no_sync(self, *arguments, **options):
            # It makes a model only for torch's own backends.
            with mock.patch.object(distributed_test, "BACKEND", "gloo"):
                super()._test_accumulate_gradients_no_sync(*arguments, **options)

    return unittest.defaultTestLoader.loadTestsFromTestCase(Suite)


def main(patterns):
    for test in load_suite():
        name = test.id().rpartition(".")[2]
        if any(fnmatch.fnmatch(name, pattern) for pattern in patterns):
            result = unittest.TestResult()
            unittest.TestSuite([test]).run(result)
            problems = result.errors + result.failures
            outcome = "failed" if problems else "skipped" if result.skipped else "passed"
            detail = "".join(text for _, text in problems + result.skipped)
            print(json.dumps({"test": name, "outcome": outcome, "detail": detail}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["*"])
