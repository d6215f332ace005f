"""plait bench rl runs, checks its results and judges rightly. Speed is not judged here."""

import json
import re

import numpy as np
import pytest

from plait.bench.rl import verdicts
from plait.bench.rl.cases import FIRST_STEP, ROLLOUT, STORE, TRAIN
from plait.bench.rl.settings import Settings
from plait.bench.rl.tasks import Task
from plait.cli import main


def test_the_timed_suites_report(capsys):
    suites, cases = "calls,replay,buffers", "td3-64,ppo-script"
    assert main(["bench", "rl", "--suites", suites, "--cases", cases, "--entries", "1000"]) == 0
    output = capsys.readouterr().out
    assert re.search(r"^agent +(SB3 +)?C +(Fortran +)?Python +ratio", output, re.MULTILINE)
    for words in ("PPO [64,64] TorchScript", "Predict", "Prioritized and", "Loading a buffer"):
        assert words in output


@pytest.mark.parametrize(
    "task",
    [
        Task("Pendulum-v1", Settings("td3", 3, 1, 2, (8,), 8, random_steps=10), 20),
        Task("CartPole-v1", Settings("ppo", 4, 2, None, (8,), 8, size=16), 34),
    ],
    ids=str,
)
def test_both_libraries_train_and_a_kept_curve_is_used_again(task, tmp_path):
    pytest.importorskip("stable_baselines3")
    from plait.bench.rl import returns

    file = tmp_path / "curves.json"
    peer = returns.peer_curve(task, 0, file)
    for [(steps, _, value)] in (peer, returns.curve(task, returns.with_plait(task, 0))):
        assert steps == task.steps
        assert 5 < abs(value) < 2000
    assert returns.peer_curve(task, 0, file) == [list(peer[0])]
    assert len(json.loads(file.read_text())) == 1


def test_scoring_a_rollout_is_charged_to_training_and_to_storing():
    times = {
        TRAIN: {"SB3": 1010, "Python": 100},
        STORE: {"SB3": 12, "Python": 1},
        FIRST_STEP: {"Python": 100 + ROLLOUT},
    }
    found = []
    list(verdicts.judge_calls({"ppo-64": times}, found))
    assert [(v.measured[:5], v.met) for v in found] == [
        ("8.04x", False),
        ("12.00", True),
        ("6.00x", False),
    ]


@pytest.mark.parametrize(
    ("own", "met"),
    [([-155, -165, -157], [True, True]), ([-100, -900, -900], [False, False])],
)
def test_returns_are_held_to_the_peers_spread(own, met):
    curves = {
        "SB3": [[(500, 30, value)] for value in (-140, -150, -160)],
        "Plait": [[(500, 1, value)] for value in own],
    }
    found = []
    list(verdicts.judge_returns({"pendulum-sac": curves}, found))
    assert [verdict.met for verdict in found] == met


@pytest.mark.parametrize("after", [0.5, np.nan, 1.5])
def test_an_agent_that_did_not_train_fails(after):
    from plait.bench.rl.suites import check_training

    with pytest.raises(RuntimeError, match="did not train"):
        check_training("C", np.array([0.5]), np.array([after]))
