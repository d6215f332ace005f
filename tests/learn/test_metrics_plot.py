"""Reading a log, and `plait plot`."""

import itertools
import sys
import xml.etree.ElementTree as ElementTree

import matplotlib
import numpy as np
import pytest

from plait import metrics
from plait.cli import main
from plait.metrics.picture import draw


def line(subject, step, metric, value):
    return f"PLAIT::WANDB: model: {subject}, step: {step}, {metric}: {value}\n"


def series(steps, values):
    return metrics.Series(np.array(steps), np.array(values, dtype=float))


def points(follower):
    return [(*name, step, value) for name, step, value in follower.news()]


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAIT_LOGDIR", str(tmp_path))
    return tmp_path / "plait.log"


def test_a_log_cut_anywhere_gives_no_wrong_value(log):
    first, cut, later = (line("a", 1, "x", 1), line("b", 22, "y", "1.25e-05"), line("c", 3, "z", 3))
    for end in range(len(cut)):
        log.write_text(first + cut[:end])
        assert points(metrics.Follower()) == [("a", "x", 1, 1)]
        log.write_text(first + cut[:end] + later)
        assert points(metrics.Follower()) == [("a", "x", 1, 1), ("c", "z", 3, 3)]


def test_a_hole_of_zeros_makes_up_no_value(log):
    text = line("net", 11, "x", 125) + line("net", 22, "x", 375)
    for start in range(len(text) - 8):
        log.write_text(text[:start] + "\0" * 8 + text[start + 8 :])
        assert set(points(metrics.Follower())) <= {("net", "x", 11, 125), ("net", "x", 22, 375)}


def test_a_follower_sees_each_value_once(log):
    follower, seen = metrics.Follower(), []
    with log.open("w") as file:
        for character in line("a", 1, "x", 0.125) + line("a", 2, "x", 25):
            print(character, end="", file=file, flush=True)
            seen += points(follower)
    assert seen == [("a", "x", 1, 0.125), ("a", "x", 2, 25)]
    for count in (3, 1):  # A new run has emptied the file.
        log.write_text(line("b", 1, "x", count) * count)
        assert points(follower) == [("b", "x", 1, count)] * count
    assert follower.damaged == 0


def test_a_log_of_several_chunks(log):
    values = np.random.default_rng(1).normal(size=40_000)
    log.write_text("".join(line("net", i, "loss", v) for i, v in enumerate(values.tolist())))
    assert np.array_equal(metrics.read()["net", "loss"].values, values)


def test_torchforts_log_with_other_lines_and_crlf(tmp_path):
    text = "\ufeff" + line("a, b: c", 100, "train_loss", "1e-05") + "solver output\n\n"
    text += line("n", 1, "x", "-nan") + line("n", 2, "x", "0.5.1") + line("n", 2**63, "x", 1)
    text = text.replace("PLAIT", "TORCHFORT").replace("\n", "\r\n")
    (tmp_path / "torchfort.log").write_bytes(text.encode() + b"\xff\0\n")
    follower = metrics.Follower(tmp_path)
    np.testing.assert_equal(
        points(follower), [("a, b: c", "train_loss", 100, 1e-5), ("n", "x", 1, np.nan)]
    )
    assert follower.damaged == 2


def test_a_resumed_run_replaces_its_steps():
    resumed = series([1, 2, 3, 4, 3, 4, 4, 2, 3], range(9))
    assert resumed.current().steps.tolist() == [1, 2, 3]
    assert resumed.current().values.tolist() == [0, 7, 8]
    (axes,) = draw({("net", "loss"): resumed}).axes
    kept, replaced = axes.lines
    assert kept.get_ydata().tolist() == [0, 7, 8]
    np.testing.assert_equal(replaced.get_ydata(), [1, 2, 3, np.nan, 4, 5, 6])


def test_a_long_line_is_thinned_but_keeps_spikes_and_gaps():
    values = np.random.default_rng(2).uniform(1, 2, 300_001)
    values[[1234, 200_000, 250_001]] = 1e6, 1e-6, np.inf
    (axes,) = draw({("net", "loss"): series(np.arange(len(values)), values)}).axes
    curve, marks = axes.lines
    steps = curve.get_xdata().astype(int)
    assert len(steps) < 10_000
    assert {0, 1234, 200_000, 250_001, 300_000} <= set(steps)
    np.testing.assert_equal(curve.get_ydata(), np.where(values == np.inf, np.nan, values)[steps])
    assert marks.get_xdata().tolist() == [250_001]
    assert axes.get_yscale() == "log"


@pytest.mark.parametrize("count", [2, 7, 1000])
def test_smoothing_is_the_mean_of_the_last_values(count):
    values = np.random.default_rng(3).uniform(1, 2, 40)
    values[[3, 20]] = 1e30, np.nan
    (axes,) = draw({("net", "loss"): series(range(40), values)}, smooth=count).axes
    expected = np.array([np.nanmean(values[max(0, i + 1 - count) : i + 1]) for i in range(40)])
    expected[20] = np.nan
    np.testing.assert_allclose(axes.lines[0].get_ydata(), expected, rtol=1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", ["auto", "log"])
def test_odd_values_are_drawn(log, scale):
    odd = {"one": [0], "lost": ["nan", "inf"], "huge": [1.7e308, -1.7e308, 5e-324, 1]}
    log.write_text("".join(line("n", i, m, v) for m in odd for i, v in enumerate(odd[m])))
    assert main(["plot", "--scale", scale]) == 0
    assert log.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("last_step", [690, 690_000, 690_000_000, 2**63 - 1])
def test_the_labels_of_steps_stay_apart(last_step):
    figure = draw({("net", "loss"): series([0, last_step], [1, 2])})
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert len(boxes) > 1
    assert all(left.x1 < right.x0 for left, right in itertools.pairwise(boxes))


def test_names_stay_text_and_can_be_chosen(log, tmp_path, capsys):
    subjects = ["_hidden", "$\\frac$", "<b>&", "a%0A%1B[2J"]
    names = [(s, m) for s in [*subjects, "other"] for m in ("$x^$", "u[0]", "u0", "train_lr")]
    log.write_text("".join(line(subject, 7, metric, 0.5) for subject, metric in names))
    output = tmp_path / "chosen.svg"
    words = ["plot", str(log), "-o", str(output), "-m", "$*", "-m", "u[0]", "--model", "[!o]*"]
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert main(words) == 0
    texts = {element.text for element in ElementTree.parse(output).iterfind(".//{*}text")}
    assert {*subjects[:3], "a\\n\\x1b[2J", "$x^$", "u[0]"} <= texts
    assert not {"other", "u0", "train_lr"} & texts
    printed = capsys.readouterr().out
    assert printed.count(" 0.5\n") == 8
    assert "\x1b" not in printed


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["missing"], "enable_wandb_hook"),
        (["empty.png", "-o", "empty.png"], "the log itself"),
        (["empty.png", "-o", "a.png"], "report_frequency"),
        (["-m", "los"], "choose from 'loss'"),
        (["--model", "x"], "choose from 'net'"),
        (["-o", "a.txt"], ".png, .svg, .pdf"),
        (["--smooth", "0"], "at least 1"),
    ],
)
def test_a_mistake_gets_advice(log, monkeypatch, capsys, words, advice):
    monkeypatch.chdir(log.parent)
    log.write_text(line("net", 1, "loss", 1))
    log.with_name("empty.png").touch()
    assert main(["plot", *words]) == 1
    assert advice in capsys.readouterr().err
    assert len(list(log.parent.iterdir())) == 2


@pytest.mark.parametrize("command", ["plot", "wandb"])
def test_a_command_says_what_is_missing(log, monkeypatch, capsys, command):
    log.touch()
    for module in ("plait.metrics.picture", "plait.metrics.upload"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    for module in ("matplotlib.axes", "wandb"):
        monkeypatch.setitem(sys.modules, module, None)
    assert main([command]) == 1
    assert f"pip install 'plait[{command}]'" in capsys.readouterr().err
    monkeypatch.delenv("PLAIT_LOGDIR")
    assert main([command]) == 1
    assert "PLAIT_LOGDIR is not set" in capsys.readouterr().err
