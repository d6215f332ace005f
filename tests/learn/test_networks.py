"""TorchScript and exported networks do what their modules do in PyTorch."""

import copy
import shutil

import numpy as np
import pytest
import torch
from torch import nn
from torch.jit._freeze import freeze
from torch.jit._script import script
from torch.jit._serialization import load as load_script
from torch.jit._trace import trace
from torch.nn.functional import mse_loss

import plait.learn
from plait.learn import Model
from support.groups import fails, run_group
from support.networks import (
    KINDS,
    ZOO,
    Messages,
    assert_close,
    assert_equal_weights,
    assert_state,
    mlp,
    open_model,
    optimizer_for,
    save,
    settings,
    step,
)

both_kinds = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "network.pt2"


def copies(tensors):
    return [tensor.clone() for tensor in tensors]


@both_kinds
@pytest.mark.parametrize("name", ZOO)
def test_the_zoo_follows_pytorch(name, kind, file, tmp_path):
    case = ZOO[name]
    module = case.make()
    model = open_model(save(copy.deepcopy(module), kind, file, case.inputs(5)))
    optimizer = optimizer_for(module)
    for rows in (5, 3, 8, 5):
        inputs = case.inputs(rows)
        given = copies(inputs)
        output = module(*copies(inputs))
        label = torch.randn_like(output)
        expected = step(module, optimizer, mse_loss(output, label))
        assert model.train(given, label) == pytest.approx(expected, rel=2e-5)
        assert_close(given, inputs, 0)
    assert_state(model, module)

    module.eval()
    for rows in (1, 6):
        inputs = case.inputs(rows)
        assert_close(model.infer(inputs), module(*copies(inputs)).detach())
    if inputs[0].is_floating_point():
        wide = [x.double() if x.is_floating_point() else x for x in inputs]
        assert_close(model.infer(wide), module(*copies(inputs)).detach().double())
        leaf = inputs[0].clone().requires_grad_()
        module(leaf.clone(), *inputs[1:]).square().sum().backward()
        gradients = model.input_gradients(inputs, 2 * model.infer(inputs))
        assert_close(gradients[0], leaf.grad, 1e-4)
    assert_state(model, module)

    model.save_checkpoint(tmp_path / "checkpoint")
    loaded = plait.learn.load(tmp_path / "checkpoint")
    assert_close(loaded(*copies(inputs)).detach(), model.infer(inputs))
    assert_close(dict(loaded.state_dict()), dict(module.state_dict()))
    resumed = open_model(file)
    resumed.load_checkpoint(tmp_path / "checkpoint")
    assert_equal_weights(resumed.weights(), model.weights())


@both_kinds
@pytest.mark.parametrize("middle", [nn.ReLU(), nn.BatchNorm1d(9)], ids=["dense", "graph"])
def test_dropout_follows_the_mode_and_resumes_exactly(middle, kind, file, tmp_path):
    x, y = torch.randn(64, 4), torch.randn(64, 2)
    # An export in evaluation mode must train with dropout, too.
    module = mlp(copy.deepcopy(middle), nn.Dropout(0.5)).eval()
    still = {"type": "sgd", "parameters": {"learning_rate": 0}}
    model = open_model(save(module, kind, file, [x]), optimizer=still)
    assert_close(model.infer(x), module(x).detach())
    state = torch.get_rng_state()
    assert len({model.train(x, y) for _ in range(3)}) == 3
    assert torch.equal(torch.get_rng_state(), state)

    model = open_model(file)
    for _ in range(5):
        model.train(x, y)
    model.save_checkpoint(tmp_path / "checkpoint")
    losses = [model.train(x, y) for _ in range(5)]
    resumed = open_model(file)
    resumed.load_checkpoint(tmp_path / "checkpoint")
    assert [resumed.train(x, y) for _ in range(5)] == losses
    assert_equal_weights(resumed.weights(), model.weights())


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk, self.mean, self.spread = nn.Linear(4, 5), nn.Linear(5, 2), nn.Linear(5, 2)

    def forward(self, x):
        h = torch.tanh(self.trunk(x))
        return self.mean(h), torch.sigmoid(self.spread(h))


class HeadsInAList(Heads):
    def forward(self, x):
        h = self.trunk(x)
        return [self.mean(h), h[:, :2].exp()]


class MaskedLoss(nn.Module):
    def forward(self, mean, spread, label, mask):
        return (((mean - label) ** 2 * spread - spread.log()) * mask).sum() / mask.sum()


@both_kinds
@pytest.mark.parametrize("make", [Heads, HeadsInAList])
def test_several_outputs_and_a_loss_in_a_file(make, kind, file, tmp_path):
    module = make().double()
    x, label = torch.randn(6, 4).double(), torch.randn(6, 2).double()
    mask = torch.arange(6).unsqueeze(1) % 2
    loss = save(MaskedLoss(), kind, tmp_path / "loss.pt2", [*copies([label] * 3), mask > 0])
    model = open_model(save(module, kind, file, [x]), loss)
    optimizer = optimizer_for(module)
    for _ in range(3):
        expected = step(module, optimizer, MaskedLoss()(*module(x), label, mask))
        assert model.validate(x, label, mask) == pytest.approx(expected, rel=1e-12)
        assert model.train(x, label, mask) == pytest.approx(expected, rel=1e-12)
    assert_state(model, module, 1e-12)
    assert_close(model.infer(x), [output.detach() for output in module(x)], 1e-12)
    with pytest.raises(
        ValueError, match=r"takes 4 arrays \(mean, spread, label, mask\), but got 3"
    ):
        model.train(x, label)


class LossOfTheMean(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("factors", torch.tensor([1.0, 0.3]))

    def forward(self, mean, _spread, label):
        return ((mean - label) ** 2 * self.factors).mean()


@both_kinds
def test_a_loss_keeps_float64_and_leaves_an_unused_head_alone(kind, file, tmp_path):
    module, x, label = Heads().double(), torch.randn(6, 4).double(), torch.randn(6, 2).double()
    loss = save(LossOfTheMean(), kind, tmp_path / "loss.pt2", copies([label.float()] * 3))
    model = open_model(save(module, kind, file, [x]), loss)
    optimizer = optimizer_for(module)
    for _ in range(2):
        expected = step(module, optimizer, LossOfTheMean()(*module(x), label))
        assert model.train(x, label) == pytest.approx(expected, rel=1e-12)
    assert_state(model, module, 1e-12)


def test_scaling_keeps_the_precision_of_a_frozen_network(file):
    module = mlp(nn.Tanh()).double().requires_grad_(False)
    x, label = torch.randn(3, 4).double(), torch.randn(3, 2).double()
    scaling = {"input": {"std": 3}, "output": {"std": 7}}
    model = open_model(save(module, "torchscript", file), scaling=scaling)
    assert_close(model.infer(x), 7 * module(x / 3), 1e-12)
    assert_close(model.validate(x, label), mse_loss(module(x / 3), label / 7).item(), 1e-12)


class OnAMesh(nn.Linear):
    def forward(self, links, x):
        return x @ links @ self.weight.T + self.bias


def test_a_rank_with_no_samples_may_still_pass_its_mesh(file):
    links, x, label = torch.randn(4, 4), torch.randn(3, 4), torch.randn(3, 2)
    expected = open_model(save(OnAMesh(4, 2), "torchscript", file)).train([links, x], label)

    def main(comm):
        rows = slice(3 * comm.rank)
        return Model(settings(file), comm=comm).train([links, x[rows]], label[rows])

    assert run_group(2, main) == [pytest.approx(expected)] * 2


@both_kinds
def test_bad_input_gets_a_short_message_and_changes_nothing(kind, file):
    nodes, edges, ends = ZOO["graph"].inputs(5)
    model = open_model(save(Messages(), kind, file, [nodes, edges, ends]))
    label, before = torch.randn(5, 2), model.weights()
    for inputs, pattern in [
        ([nodes, edges], "takes 3 arrays"),
        ([torch.randn(5, 4), edges, ends], r"\[5, 4\]"),
        ([nodes, edges, ends + 5], r"int64 \[10, 2\]: index \d is out of bounds"),
        ([nodes, edges, ends.float()], "float32"),
        ([nodes, edges[:3], ends], r"\[3, [12]\]"),
    ]:
        with pytest.raises((ValueError, TypeError), match=pattern) as caught:
            model.train(inputs, label)
        assert len(str(caught.value).replace(str(file), "")) < 250
    assert_equal_weights(model.weights(), before)
    assert_close(model.infer([nodes, edges, ends.int()]), model.infer([nodes, edges, ends]))


@both_kinds
def test_a_dense_chain_refuses_what_its_graph_does(kind, file):
    model = open_model(save(mlp(nn.ReLU()), kind, file, [torch.randn(3, 4)]))
    with pytest.raises(ValueError, match=r"\[3, 2, 2\]"):
        model.infer(torch.randn(3, 2, 2))
    assert model.infer(torch.randn(0, 4)).shape == (0, 2)


def test_networks_that_cannot_be_trained_still_infer(file):
    x = torch.randn(3, 4)
    for module, reason in [
        (mlp().requires_grad_(False), "no parameter that requires"),
        (mlp().bfloat16(), "train in float32 or float64"),
    ]:
        model = open_model(save(module, "torchscript", file))
        assert_close(model.infer(x), module(x.to(module[0].bias.dtype)).detach().float())
        with pytest.raises(ValueError, match=reason):
            model.train(x, x[:, :2])
    model = open_model(save(nn.Embedding(5, 2, max_norm=1.0), "pt2", file, [torch.arange(3)]))
    with pytest.raises(ValueError, match="writes to the parameter 'weight'"):
        model.train(torch.arange(3), x[:, :2])


@pytest.mark.filterwarnings("ignore")
def test_traced_and_frozen_modules(file):
    module, x = mlp(nn.Softsign()).eval(), torch.randn(3, 4)
    for made in (trace(module, x), freeze(script(module))):
        made.save(file)
        assert_close(open_model(file).infer(x.double()), module(x).detach().double())


class Force(nn.Module):
    def __init__(self):
        super().__init__()
        self.energy = mlp(nn.Tanh())

    def forward(self, x, sign: float = -1.0):
        x = x.detach().requires_grad_()
        slope = torch.autograd.grad([self.energy(x).sum()], [x], create_graph=True)[0]
        assert slope is not None
        return sign * slope


def test_a_script_may_differentiate_and_take_numbers(file):
    module, x = Force(), torch.randn(3, 4)
    model = open_model(save(module, "torchscript", file))
    assert_close(model.infer([x, torch.tensor([2.0])]), module(x, 2.0).detach())
    expected = step(module, optimizer_for(module), mse_loss(module(x), x))
    assert model.train(x, x) == pytest.approx(expected, rel=1e-5)
    assert_state(model, module)


class Strided(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = (nn.Parameter(torch.randn(6)) for _ in range(2))

    def forward(self, x):
        return x * self.second.as_strided([3], [2], 1) + self.first[:3]


def test_a_parameters_storage_starts_with_it(file):
    module, x = Strided(), torch.randn(3)
    assert_close(open_model(save(module, "torchscript", file)).infer(x), module(x).detach())


def test_dense_layers_with_two_activations_or_a_shared_value(file):
    """They look like what the built-in kernels run, but are not."""
    x, shared = torch.randn(3, 4), nn.Linear(9, 9)
    for middle in ([nn.ReLU(), nn.Tanh()], [shared, nn.ELU(), shared], [nn.ELU(0.5)]):
        module = mlp(*middle)
        assert_close(open_model(save(module, "pt2", file, [x])).infer(x), module(x).detach(), 1e-6)


def test_the_hosts_modes_and_threads_are_its_own(file):
    module, x = mlp(nn.Softsign()), torch.randn(3, 4)
    model = open_model(save(module, "torchscript", file))
    expected = step(module, optimizer_for(module), mse_loss(module(x), x[:, :2]))
    threads = torch.get_num_threads()
    plait.learn.set_threads(threads + 1)
    try:
        with torch.inference_mode(), torch.autocast("cpu"):
            assert model.train(x, x[:, :2]) == pytest.approx(expected, rel=1e-6)
            assert torch.is_inference_mode_enabled()
    finally:
        plait.learn.set_threads(0)
    assert torch.get_num_threads() == threads
    assert_state(model, module)


@both_kinds
def test_two_ranks_keep_buffers_equal(kind, file):
    module = mlp(nn.BatchNorm1d(9))
    module[0].weight.requires_grad_(False)
    batches = [(torch.randn(rows, 4) + rows, torch.randn(rows, 2)) for rows in (6, 2)]
    save(module, kind, file, batches[0][:1])

    def main(comm):
        model = Model(settings(file), comm=comm)
        x, y = batches[comm.rank]
        model.train(x, y)
        first = model.weights()
        with pytest.raises((ValueError, plait.Error), match="not finite"):
            model.train(x, y * (np.nan if comm.rank else 1))
        assert_equal_weights(model.weights(), first)
        model.train(x, y)
        return first, model.weights()

    results = run_group(2, main)
    assert_equal_weights(*results)
    first, last = results[0]
    mean = module[0](torch.cat([x for x, _ in batches])).mean(0).detach()
    np.testing.assert_allclose(first["1.running_mean"], 0.1 * mean, rtol=1e-5)
    assert last["1.num_batches_tracked"] == 2
    np.testing.assert_equal(last["0.weight"], module[0].weight.numpy())
    assert not np.array_equal(last["2.weight"], first["2.weight"])


@both_kinds
def test_files_of_weights(kind, file, tmp_path):
    x = torch.randn(5, 4)
    note = {"_extra_files" if kind == "torchscript" else "extra_files": {"note": "kept"}}
    save(mlp(nn.BatchNorm1d(9)), kind, file, [x], **note)
    model = open_model(shutil.copy(file, tmp_path / "any name"))
    other = mlp(nn.BatchNorm1d(9))
    other(x)
    other[0].weight.data = other[0].weight.data.T.contiguous().T
    weights = tmp_path / "weights"
    for protocol in (2, 4):
        torch.save(other.state_dict(keep_vars=True), weights, pickle_protocol=protocol)
        model.load_model(weights)
        assert_state(model, other, 0)

    model.save_model(file)
    found = {"note": ""}
    if kind == "torchscript":
        with pytest.warns():
            state = load_script(file, _extra_files=found).state_dict()
    else:
        state = torch.export.load(file, extra_files=found).state_dict
    assert found["note"] in ("kept", b"kept")
    assert_close(dict(state), dict(other.state_dict()), 0)

    for content, pattern in [
        (other, "no plain state dict"),
        ({"model": other.state_dict()}, "'model', which is no tensor"),
        (mlp().state_dict(), "does not fit"),
    ]:
        torch.save(content, weights)
        with pytest.raises(ValueError, match=pattern):
            model.load_model(weights)
    with pytest.raises(ValueError, match="stores no graph"):
        open_model(weights)

    whole = file.read_bytes()
    flipped = bytearray(whole)
    flipped[whole.index(other[2].bias.detach().numpy().tobytes())] ^= 1
    for damaged in (b"", b"text", whole[: len(whole) // 2], flipped):
        file.write_bytes(damaged)
        for read in (model.load_model, open_model, plait.learn.load):
            with fails("corrupt_data", "network.pt2"):
                read(file)
    assert_state(model, other, 0)
