"""All of PyTorch's own `distributed_test`: ./run test tests/c10d/whole_pytorch_suite.py"""

import pytest

from c10d.test_pytorch_suite import run_suite


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_all(ranks, capsys):
    outcomes = run_suite(ranks, ["*"])
    assert len(outcomes["passed"]) > 80
    with capsys.disabled():
        counts = ", ".join(f"{len(tests)} {outcome}" for outcome, tests in sorted(outcomes.items()))
        print(f"\n{ranks} ranks: {counts}. Expected failures: {', '.join(outcomes['failed'])}")
