"""From a real model to each viewer of its log."""

import math
import sys
import xml.etree.ElementTree as ElementTree

import matplotlib
import numpy as np
import pytest
import yaml
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer

from plait import metrics
from plait.cli import main
from plait.learn import Model
from support.processes import run_program, run_ranks

CONFIG = {
    "general": {"report_frequency": 5, "enable_wandb_hook": True},
    "model": {"type": "mlp", "parameters": {"layer_sizes": [2, 8, 1]}},
    "loss": {"type": "mse"},
    "optimizer": {"type": "adam", "parameters": {"learning_rate": 0.015625}},
}
ODD_NAME = "../$x^$, step: 1\nPLAIT::WANDB: model: forged"
ODD_VALUES = [0.1 + 0.2, -0.0, 5e-324, 1.7e308, -math.inf, math.nan, 2.0**53]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The log's folder, and the losses at each step of a run that was resumed from step 10."""
    root = tmp_path_factory.mktemp("run")
    logs = root / "logs"

    def train(_):
        random = np.random.default_rng(1)
        losses = {}

        def train_until(model, last_step):
            while model.step_train < last_step:
                inputs = random.normal(size=(16, 2)).astype(np.float32)
                loss = model.train(inputs, inputs.sum(axis=1, keepdims=True))
                losses[model.step_train] = loss

        first = Model(CONFIG, name="net")
        train_until(first, 10)
        first.save_checkpoint(root / "checkpoint")
        train_until(first, 30)
        resumed = Model(logs / "config_net.yaml", name="net")
        resumed.load_checkpoint(root / "checkpoint")
        train_until(resumed, 40)

        odd = Model(CONFIG, name=ODD_NAME)
        for step, value in enumerate(ODD_VALUES):
            odd.log(ODD_NAME, step << 40, value)
        return losses

    (losses,) = run_ranks(1, train, env={"PLAIT_LOGDIR": str(logs)})
    assert {path.name for path in root.iterdir()} == {"logs", "checkpoint"}
    return logs, losses


def test_the_log_holds_the_exact_values(run):
    logs, losses = run
    log = metrics.read(logs)
    assert list(log) == [("net", "train_loss"), ("net", "train_lr"), (ODD_NAME, ODD_NAME)]
    loss = log["net", "train_loss"]
    assert loss.steps.tolist() == [*range(5, 31, 5), *range(15, 41, 5)]
    assert loss.current().values.tolist() == [losses[step] for step in range(5, 41, 5)]
    assert set(log["net", "train_lr"].values) == {0.015625}
    np.testing.assert_equal(log[ODD_NAME, ODD_NAME].values.tolist(), ODD_VALUES)


def test_another_parser_reads_the_copied_configuration(run):
    copy = yaml.safe_load((run[0] / "config_net.yaml").read_text())
    assert copy == CONFIG | {"identifier": "net"}


def test_tensorboard_reads_the_events(run):
    logs, losses = run
    board = EventMultiplexer(tensor_size_guidance={"scalars": 0})
    board.AddRunsFromDirectory(str(logs / "tensorboard")).Reload()

    def shown(name, tag):
        return [(event.step, *event.tensor_proto.float_val) for event in board.Tensors(name, tag)]

    assert shown("net", "train_loss") == [(i, np.float32(losses[i])) for i in range(5, 41, 5)]
    (odd_run,) = board.Runs().keys() - {"net"}
    with np.errstate(over="ignore"):
        expected = [(i << 40, value) for i, value in enumerate(np.float32(ODD_VALUES))]
    np.testing.assert_equal(shown(odd_run, ODD_NAME.replace("\n", "\\n")), expected)


def test_the_picture_names_each_metric(run, tmp_path):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert main(["plot", str(run[0]), "-o", str(tmp_path / "run.svg")]) == 0
    tree = ElementTree.parse(tmp_path / "run.svg")
    texts = {element.text for element in tree.iterfind(".//{*}text")}
    odd = ODD_NAME.replace("\n", "\\n")
    assert {"net", "train_loss", "train_lr", odd, "before a restart"} <= texts


def test_reading_a_log_needs_no_torch(run):
    code = "import sys, plait.metrics as m; print(len(m.read()), 'torch' in sys.modules)"
    result = run_program([sys.executable, "-c", code], env={"PLAIT_LOGDIR": str(run[0])})
    assert result.stdout == "3 False\n"
