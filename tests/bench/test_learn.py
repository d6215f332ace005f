"""plait bench learn runs, checks its results and judges rightly. Speed is not judged here."""

import re

import numpy as np
import pytest

from plait.bench.learn import verdicts
from plait.cli import main


def test_every_suite_reports(capsys):
    cases = "small-1-float64,critic-256,graph-torchscript"
    assert main(["bench", "learn", "--cases", cases, "--steps", "2000"]) == 0
    output = capsys.readouterr().out
    assert re.search(r"^network +PyTorch +C +(Fortran +)?Python +ratio", output, re.MULTILINE)
    for words in ("batch 1, float64", "of the peak", "graph, TorchScript", "in 2,000 steps"):
        assert words in output
    assert re.search(r"A step on 2 ranks|needs 2 cores", output)
    assert re.search(r"A contiguous array is not copied .* met", output)


@pytest.mark.parametrize(
    ("peer", "python", "met"),
    [(400, 199, True), (400, 201, False), (190, 142, True), (190, 144, False), (210, 120, False)],
)
def test_the_peak_counts_only_beside_a_peer_that_is_near_it(peer, python, met):
    times = {"PyTorch": 2 * peer, "TorchFort": peer, "C": 105, "Python": python, "peak": 100}
    found = []
    list(verdicts.judge_calls({"square-16": {"training": times, "inference": times}}, found))
    assert [verdict.met for verdict in found] == [met, met]


def test_the_peak_does_not_count_where_zeros_may_be_skipped():
    times = {"PyTorch": 190, "Python": 110, "peak": 100}
    found = []
    list(verdicts.judge_calls({"large-256": {"training": times, "inference": times}}, found))
    assert [verdict.met for verdict in found] == [False, False]


@pytest.mark.parametrize(("output", "loss", "words"), [(1.01, 1, "off by"), (1, 1.01, "losses")])
def test_a_wrong_result_fails(output, loss, words):
    from plait.bench.learn.contenders import Contender, check

    timers = dict.fromkeys(("training", "inference"), lambda count: [])
    right = Contender(timers, lambda: (np.ones(3), 1))
    with pytest.raises(RuntimeError, match=words):
        check({"PyTorch": right, "C": Contender(timers, lambda: (np.full(3, output), loss))})


def test_a_missing_torchfort_is_refused(tmp_path, capsys):
    assert main(["bench", "learn", "--torchfort", str(tmp_path / "none.so")]) != 0
    assert "none.so" in capsys.readouterr().err
