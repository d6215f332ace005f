"""Built-in models give PyTorch's numbers, step by step."""

import numpy as np
import pytest
import torch
from torch import nn, optim
from torch.optim import lr_scheduler

from plait import learn
from support.learning import ACTIVATIONS, assert_same_weights, batches, config, section, twin

OPTIMIZERS = {
    "adam": (section("adam"), lambda p: optim.Adam(p)),
    "one beta": (section("adam", beta1=0.5), lambda p: optim.Adam(p, betas=(0.5, 0.999))),
    "amsgrad": (
        section("adam", learning_rate=0.02, beta2=0.7, eps=1e-4, weight_decay=0.1, amsgrad=True),
        lambda p: optim.Adam(p, 0.02, (0.9, 0.7), 1e-4, 0.1, amsgrad=True),
    ),
    "adamw": (section("adamw", learning_rate=0.02), lambda p: optim.AdamW(p, 0.02)),
    "sgd": (section("sgd", learning_rate=0.1), lambda p: optim.SGD(p, 0.1)),
    "momentum": (
        section("sgd", learning_rate=0.1, momentum=0.8, dampening=0.3, weight_decay=0.05),
        lambda p: optim.SGD(p, 0.1, 0.8, 0.3, 0.05),
    ),
    "nesterov": (
        section("sgd", learning_rate=0.1, momentum=0.8, nesterov=True),
        lambda p: optim.SGD(p, 0.1, 0.8, nesterov=True),
    ),
}
SCHEDULES = {
    "step": (section("step", step_size=3, gamma=0.5), lambda o: lr_scheduler.StepLR(o, 3, 0.5)),
    "multistep": (
        section("multistep", milestones=[2, 5, 5]),
        lambda o: lr_scheduler.MultiStepLR(o, [2, 5, 5]),
    ),
    "polynomial": (
        section("polynomial", total_iters=9, power=2),
        lambda o: lr_scheduler.PolynomialLR(o, 9, 2),
    ),
    "cosine": (
        section("cosine_annealing", T_max=5, eta_min=1e-4),
        lambda o: lr_scheduler.CosineAnnealingLR(o, 5, 1e-4),
    ),
    "linear": (section("linear", total_iters=6), lambda o: lr_scheduler.LinearLR(o, total_iters=6)),
}


def follow(model, module, data, optimizer, schedule=None, loss=None, window=1, clip=0):
    tolerance = 1e-10 if data[0][0].dtype == np.float64 else 2e-4
    for step, (x, y) in enumerate(data, 1):
        assert model.learning_rate == pytest.approx(optimizer.param_groups[0]["lr"], abs=1e-12)
        expected = (loss or nn.MSELoss())(module(torch.from_numpy(x)), torch.from_numpy(y))
        assert model.train(x, y) == pytest.approx(expected.item(), rel=tolerance)
        expected.backward()
        if step % window == 0:
            if clip:
                nn.utils.clip_grad_norm_(module.parameters(), clip)
            optimizer.step()
            optimizer.zero_grad()
            if schedule:
                schedule.step()
    assert_same_weights(model, module, tolerance)


@pytest.fixture(autouse=True)
def seeded():
    learn.set_seed(1)


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_optimizer_with_every_schedule(optimizer, schedule):
    for dtype, kind in ((np.float32, torch.float32), (np.float64, torch.float64)):
        settings = config(optimizer=OPTIMIZERS[optimizer][0], lr_scheduler=SCHEDULES[schedule][0])
        model = learn.Model(settings)
        module = twin(model).to(kind)
        theirs = OPTIMIZERS[optimizer][1](module.parameters())
        follow(model, module, batches(14, dtype=dtype), theirs, SCHEDULES[schedule][1](theirs))


@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize(
    ("kind", "extra", "theirs"),
    [("mse", {}, nn.MSELoss), ("l1", {}, nn.L1Loss), ("huber", {"delta": 0.7}, nn.HuberLoss)],
)
def test_losses(kind, extra, theirs, reduction):
    model = learn.Model(config(loss=section(kind, reduction=reduction, **extra)))
    module, loss = twin(model).double(), theirs(reduction=reduction, **extra)
    data = batches(5, dtype=np.float64)
    follow(model, module, data, optim.Adam(module.parameters(), 0.01), loss=loss)
    x, y = map(torch.from_numpy, data[0])
    assert model.validate(x, y) == pytest.approx(loss(module(x), y).item(), rel=1e-10)
    assert model.step_train == 5


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_and_input_gradients(name):
    model = learn.Model(config(mlp={"activation": name, "output_activation": name}))
    module = twin(model, name, name).double()
    data = batches(4, dtype=np.float64)
    follow(model, module, data, optim.Adam(module.parameters(), 0.01))
    x, weights = map(torch.from_numpy, data[0])
    for given, factor in ((None, 1), (weights, weights)):
        [expected] = torch.autograd.grad((module(x.requires_grad_()) * factor).sum(), x)
        torch.testing.assert_close(model.input_gradients(x, given), expected, rtol=0, atol=1e-10)


def test_accumulation_and_clipping():
    settings = config(window=3, clip=0.2, lr_scheduler=SCHEDULES["cosine"][0])
    model = learn.Model(settings | {"optimizer": settings["optimizer"] | OPTIMIZERS["sgd"][0]})
    module = twin(model).double()
    theirs = optim.SGD(module.parameters(), 0.1)
    data = [batches(1, rows, dtype=np.float64, seed=rows)[0] for rows in range(1, 12)]
    follow(model, module, data, theirs, SCHEDULES["cosine"][1](theirs), window=3, clip=0.2)


@pytest.mark.parametrize(
    ("sizes", "rows"), [((1, 1), 1), ((3, 256, 1), 7), ((130, 67, 300, 33), 101), ((9, 9), 900)]
)
def test_other_sizes(sizes, rows):
    model = learn.Model(config(sizes, optimizer=OPTIMIZERS["sgd"][0]))
    module = twin(model)
    data = batches(3, rows, sizes[0], sizes[-1])
    follow(model, module, data, optim.SGD(module.parameters(), 0.1))
    x = torch.from_numpy(data[0][0])
    torch.testing.assert_close(model.infer(x), module(x), rtol=1e-4, atol=1e-4)


def test_a_seed_gives_pytorchs_first_weights():
    model = learn.Model(config((5, 17, 3)))
    torch.manual_seed(1)
    module = nn.ModuleDict({"fc0": nn.Linear(5, 17), "fc1": nn.Linear(17, 3)})
    assert_same_weights(model, module, 1e-7)


def test_a_schedule_goes_on_from_a_rate_that_is_set():
    model = learn.Model(config(lr_scheduler=SCHEDULES["step"][0]))
    module = twin(model).double()
    theirs = optim.Adam(module.parameters(), 0.01)
    schedule, data = SCHEDULES["step"][1](theirs), batches(5, dtype=np.float64)
    follow(model, module, data, theirs, schedule)
    model.learning_rate = theirs.param_groups[0]["lr"] = 0.3
    follow(model, module, data, theirs, schedule)


def test_layers_apply_to_the_last_axis_without_flattening():
    model = learn.Model(config(mlp={"flatten_non_batch_dims": False}))
    module = twin(model)
    data = [(x.reshape(2, 4, 5), y.reshape(2, 4, 3)) for x, y in batches(3)]
    follow(model, module, data, optim.Adam(module.parameters(), 0.01))


def test_scaling_equals_scaling_by_hand():
    mean, std = np.arange(5) * 1e6, np.arange(1, 6) * 1e-3
    scaling = {"input": {"mean": mean, "std": std}, "output": {"mean": 300, "std": [1, 20, 3e4]}}
    model, plain = (learn.Model(config(**extra)) for extra in ({"scaling": scaling}, {}))
    plain.set_weights(model.weights())
    spread = np.array([1, 20, 3e4])
    for x, y in batches(3, dtype=np.float64):
        raw = x * std + mean
        x = (raw - mean) / std
        assert model.train(raw, y * spread + 300) == pytest.approx(plain.train(x, y), rel=1e-10)
    np.testing.assert_allclose(model.infer(raw), plain.infer(x) * spread + 300, 1e-10)
    expected = plain.input_gradients(x, np.tile(spread, (8, 1))) / std
    np.testing.assert_allclose(model.input_gradients(raw), expected, 1e-9)


@pytest.mark.parametrize(("channels", "shape"), [("first", (2, 1)), ("last", (1, 2))])
def test_scaling_by_channel(channels, shape):
    scaling = {"input": {"mean": [1, 2], "std": [3, 4]}}
    x = np.random.default_rng(0).normal(size=(6, 2, 2))
    with pytest.raises(ValueError, match="say where the channels lie"):
        learn.Model(config((4, 3), scaling=scaling)).infer(x)
    model = learn.Model(
        config((4, 3), scaling={"input": scaling["input"] | {"channels": channels}})
    )
    scaled = (x - np.reshape([1, 2], shape)) / np.reshape([3, 4], shape)
    expected = twin(model).double()(torch.from_numpy(scaled).flatten(1)).detach()
    np.testing.assert_allclose(model.infer(x), expected, 1e-10)


def test_dropout_acts_only_in_training_and_keeps_the_mean():
    frozen = section("sgd", learning_rate=0)
    model = learn.Model(config((1, 2000, 1), mlp={"dropout": 0.25}, optimizer=frozen))
    ones = {"fc0.weight": np.ones((2000, 1)), "fc1.weight": np.ones((1, 2000)) / 2000}
    model.set_weights(ones | {"fc0.bias": np.zeros(2000), "fc1.bias": np.zeros(1)})
    x = np.ones((500, 1))
    assert model.validate(x, x) < 1e-20
    losses = [model.train(x, x) for _ in range(4)]
    assert len(set(losses)) == 4
    assert np.mean(losses) == pytest.approx(0.25 / 0.75 / 2000, rel=0.15)


def test_the_number_of_threads_changes_no_bit():
    results = []
    for count in (1, 3):
        learn.set_seed(2)
        learn.set_threads(count)
        try:
            model = learn.Model(config((300, 500, 200)))
            for x, y in batches(2, 260, 300, 200):
                model.train(x, y)
        finally:
            learn.set_threads(0)
        results.append(model)
    assert_same_weights(*results)
