"""Arrays as callers have them work, and a bad one is refused and changes nothing."""

import concurrent.futures
import re

import ml_dtypes
import numpy as np
import pytest
import torch

from plait import learn
from support.learning import assert_same_weights, batches, config, section

[(X, Y)] = batches(1, 4, 6, 8)
SETTINGS = config((6, 16, 8), mlp={"dropout": 0.1}, lr_scheduler=section("linear", total_iters=9))


def new_model(settings=SETTINGS):
    learn.set_seed(3)
    return learn.Model(settings)


def poisoned(array, value):
    array = array.copy()
    array[1, 2] = value
    return array


def misaligned(array):
    memory = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    memory[...] = array
    return memory


@pytest.mark.parametrize("window", [1, 2])
def test_a_refused_batch_leaves_no_trace(window):
    settings = config((6, 16, 8), mlp={"dropout": 0.1}, window=window)
    model, untouched = new_model(settings), new_model(settings)
    for x, y, error, words in [
        (poisoned(X, np.nan).astype(np.float64), Y, ValueError, "not finite"),
        (X, Y.T.copy(), ValueError, "[8, 4], but the network's output has the shape [4, 8]"),
        (X, Y[:1, :1], ValueError, "[1, 1], but"),
        (X, Y[0], ValueError, "[8], but"),
        (X[:1], Y[:1].T, ValueError, "[8, 1], but"),
        (X.T.copy(), Y, ValueError, "shape [6, 4], but the network takes 6 values"),
        (poisoned(X, np.nan), Y, ValueError, "not finite"),
        (X, poisoned(Y, np.inf), ValueError, "not finite"),
        (poisoned(X, 1e30), Y, ValueError, "not finite"),
        (poisoned(X, 1e18), Y, ValueError, "the gradient's square is not finite"),
        (X[:0], Y[:0], ValueError, "the batch is empty"),
        (X[:0], Y, ValueError, "[0, 8]"),
        ([X, X], Y, ValueError, "takes 1 input arrays, but got 2"),
        (X, [Y, Y], ValueError, "2 labels"),
        (None, Y, ValueError, "no input"),
        (X.astype(np.complex64), Y, TypeError, "complex64"),
        (X.tolist(), Y, TypeError, "has the type list"),
    ]:
        with pytest.raises(error, match=re.escape(words)):
            model.train(x, y)
        assert model.train(X, Y) == untouched.train(X, Y)
    assert model.step_train == untouched.step_train
    assert_same_weights(model, untouched)


@pytest.mark.parametrize(
    "disguise",
    [
        np.asfortranarray,
        misaligned,
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: a.reshape(4, 2, -1),
        lambda a: a.astype(">f4"),
        lambda a: torch.tensor(a, requires_grad=True),
        memoryview,
    ],
)
def test_the_layout_in_memory_changes_nothing(disguise):
    model, plain = new_model(), new_model()
    assert model.train(disguise(X), disguise(Y)) == plain.train(X, Y)
    np.testing.assert_array_equal(np.asarray(model.infer(disguise(X))), plain.infer(X))


def test_results_come_in_the_callers_type_and_library():
    model = new_model()
    model.train(X, Y)
    expected = model.infer(X)
    assert expected.dtype == np.float32
    assert model.infer(X.astype(np.float64)).dtype == np.float64
    assert isinstance(model.infer(torch.from_numpy(X)), torch.Tensor)
    assert model.infer(X[:0]).shape == (0, 8)
    np.testing.assert_allclose(model.infer(X[0]), expected[:1], atol=1e-6)
    np.testing.assert_allclose(model.infer(X.astype(ml_dtypes.bfloat16)), expected, atol=0.02)
    for out in (np.empty(32), np.empty((8, 4), np.float32).T, misaligned(Y), torch.empty(4, 8)):
        assert model.infer(X, out) is out
        np.testing.assert_array_equal(np.asarray(out).reshape(4, 8), expected)


def test_an_output_may_be_the_input():
    model = new_model(config((6, 6)))
    x = np.random.default_rng(0).normal(size=(1000, 6)).astype(np.float32)
    expected = model.infer(x)
    np.testing.assert_array_equal(model.infer(x, out=x), expected)


def test_a_bad_output_is_not_written():
    model = new_model()
    for out, words in [
        (np.zeros((4, 7), np.float32), "[4, 7], but the result has the shape [4, 8]"),
        (np.zeros((4, 8), np.int32), "holds int32"),
        (torch.zeros(8).expand(4, 8), "overlap"),
        ([np.zeros((4, 8))] * 2, "2 output arrays"),
    ]:
        with pytest.raises((ValueError, TypeError), match=re.escape(words)):
            model.infer(X, out)
        assert not np.any(np.asarray(out))
    assert model.step_inference == 0


def test_the_first_training_step_fixes_the_precision():
    model = new_model()
    model.infer(X.astype(np.float64))
    model.train(X, Y)
    model.train(X.astype(np.float64), Y)
    assert model.weights()["fc0.bias"].dtype == np.float32
    model = new_model()
    model.train(X.astype(np.float64), Y)
    assert model.weights()["fc0.bias"].dtype == np.float64


def test_weights_are_set_all_or_not_at_all():
    model = new_model()
    before = model.weights()
    for bad, words in [
        ({"fc1.weight": np.zeros((16, 8))}, r"\[16, 8\].*\[8, 16\]"),
        ({"fc1.wieght": np.zeros((8, 16))}, "did you mean 'fc1.weight'"),
    ]:
        with pytest.raises(ValueError, match=words):
            model.set_weights({"fc0.bias": np.zeros(16)} | bad)
    assert_same_weights(model, before)


def test_what_a_configuration_lacks_is_named():
    for missing in ("loss", "optimizer"):
        model = new_model({key: value for key, value in SETTINGS.items() if key != missing})
        assert model.infer(X).shape == (4, 8)
        with pytest.raises(ValueError, match=f"no section '{missing}'"):
            model.train(X, Y)
    with pytest.raises(ValueError, match="reduction: none"):
        new_model(SETTINGS | {"loss": section("mse", reduction="none")}).train(X, Y)
    with pytest.raises(ValueError, match="learning rate is nan"):
        new_model().learning_rate = np.nan


def test_threads_take_turns():
    model, alone = new_model(), new_model()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        losses = list(pool.map(lambda _: model.train(X, Y), range(200)))
    assert sorted(losses) == sorted(alone.train(X, Y) for _ in range(200))


def test_progress_is_printed(capfd):
    model = learn.Model(SETTINGS | {"general": {"report_frequency": 2}}, name="wake")
    losses = [model.train(X, Y) for _ in range(3)]
    [line] = capfd.readouterr().out.splitlines()
    assert line.startswith(f"PLAIT::INFO: model: wake, step_train: 2, loss: {losses[1]:g}, lr: ")
