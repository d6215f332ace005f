"""On one thread, large layers get their gradients inside the update. Nothing may show it."""

import numpy as np
import pytest

import plait.learn
from support.learning import assert_same_weights, batches, config, section

SIZES = (530, 300, 9, 17000, 8)  # A small layer between large ones, a wide one and a narrow one.


@pytest.fixture(autouse=True)
def one_thread():
    plait.learn.set_threads(1)
    yield
    plait.learn.set_threads(0)


def new_model(sizes=SIZES, **options):
    plait.learn.set_seed(1)
    return plait.learn.Model(config(sizes, **options))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "optimizer",
    [section("adam", amsgrad=True, weight_decay=0.1), section("sgd", momentum=0.9)],
    ids=["adam", "sgd"],
)
def test_the_weights_get_the_same_bits(optimizer, dtype):
    # Clipping needs the whole gradient first, and at this bound it changes nothing.
    deferring, plain = (new_model(optimizer=optimizer, clip=clip) for clip in (0, 1e30))
    for rows in (16, 1, 70, 64, 5):
        ((x, y),) = batches(1, rows, SIZES[0], SIZES[-1], dtype, seed=rows)
        assert deferring.train(x, y) == plain.train(x, y)
    assert_same_weights(deferring, plain)


def test_a_gradient_that_overflows_is_refused():
    model = new_model((400, 400))
    model.set_weights({"fc0.weight": np.zeros((400, 400), np.float32)})
    before = model.weights()
    ((x, y),) = batches(1, 4, 400, 400)
    with pytest.raises(ValueError, match="the gradient is not finite"):
        model.train(x * 1e30, y * 1e15)
    assert_same_weights(model, before)
