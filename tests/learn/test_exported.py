"""What is particular to the graphs of torch.export."""

import copy
import os
import zipfile

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn.functional import mse_loss, scaled_dot_product_attention

import plait.learn
from support.groups import fails
from support.networks import assert_close, assert_state, mlp, open_model, optimizer_for, save, step


@pytest.fixture
def file(tmp_path):
    torch.manual_seed(0)
    return tmp_path / "network.pt2"


def rewritten(file, old, new):
    changed = file.with_name("changed.pt2")
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(changed, "w") as target:
        assert any(old in source.read(name) for name in source.namelist())
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return changed


class Shaped(nn.Module):
    def forward(self, x, pairs):
        folded = x.reshape(-1, 2) if x.shape[0] % 2 == 0 else x
        return folded.sum(1).mean() + pairs[1:].reshape(x.shape[0], 2) * (x.shape[0] // 3)


def test_shapes_that_the_graph_is_not_for_are_refused(file):
    model = open_model(save(mlp(), "pt2", file, [torch.randn(8, 4)], dynamic=()))
    with pytest.raises(ValueError, match=r"\[5, 4\], but it was exported for \[8, 4\].*dynamic_sh"):
        model.infer(torch.randn(5, 4))

    rows = Dim("rows", min=4, max=9)
    model = open_model(save(mlp(), "pt2", file, [torch.randn(8, 4)], [{0: rows}]))
    for count, pattern in [(3, "at least 4"), (10, "at most 9")]:
        with pytest.raises(ValueError, match=pattern):
            model.infer(torch.randn(count, 4))

    def inputs(count, pairs=None):
        return [torch.randn(count, 3), torch.randn(pairs or 2 * count + 1)]

    model = open_model(save(Shaped(), "pt2", file, inputs(4)))
    given = inputs(10)
    assert_close(model.infer(given), Shaped()(*given))
    with pytest.raises(ValueError, match=r"\[20\].*\[21\]|on the condition"):
        model.infer(inputs(10, 20))
    with pytest.raises(ValueError, match=r"on the condition that .*% 2"):
        model.infer(inputs(5))


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.register_buffer("ramp", torch.arange(4.0), persistent=False)

    def forward(self, fields, power=2, *, gain):
        h = self.linear(fields["x"]) ** power * self.ramp
        h = torch.cond(gain.sum() > 0, torch.sin, torch.cos, (h,))
        low, high = h.chunk(2, dim=1)
        return {"y": low * gain[gain > -9].sum().item() + high[fields["order"]], "none": None}


def test_nested_arguments_conditions_and_values_from_data(file, tmp_path):
    module = Branching()
    fields = {"x": torch.randn(3, 4), "order": torch.tensor([2, 0, 1])}
    program = torch.export.export(module, (fields, 3), {"gain": torch.ones(2)})
    torch.export.save(program, file)
    model, optimizer, label = open_model(file), optimizer_for(module), torch.randn(3, 2)
    for gain in (torch.ones(2), -torch.ones(2)):
        h = module.linear(fields["x"]) ** 3 * module.ramp
        h = h.sin() if gain.sum() > 0 else h.cos()
        output = h[:, :2] * gain.sum() + h[fields["order"], 2:]
        expected = step(module, optimizer, mse_loss(output, label))
        assert model.train([*fields.values(), gain], label) == pytest.approx(expected, rel=1e-5)
    torch.save(module.state_dict(), tmp_path / "state")
    before = model.infer([*fields.values(), gain])
    model.load_model(tmp_path / "state")
    assert_close(model.infer([*fields.values(), gain]), before, 1e-4)


class PartlyFrozen(nn.Module):
    def __init__(self):
        super().__init__()
        self.frozen, self.live = nn.BatchNorm1d(3).eval(), nn.InstanceNorm1d(3, affine=True)
        self.dropout = nn.Dropout1d(0.5)

    def forward(self, x):
        h = self.dropout(self.live(self.frozen(x)))
        return scaled_dot_product_attention(h, h, h, dropout_p=0.5 if self.training else 0.0)


def test_flags_of_an_export_in_training_mode(file):
    module, x = PartlyFrozen(), torch.randn(4, 3, 2)
    model = open_model(save(module, "pt2", file, [x]))
    model.train(x, x)
    assert not model.weights()["frozen.running_mean"].any()
    model.save_model(file)
    loaded = plait.learn.load(file)
    module.load_state_dict(loaded.state_dict())
    assert_close(model.infer(x), module.eval()(x).detach())
    assert_close(loaded(x), module(x))
    assert not torch.equal(loaded.train()(x), loaded(x))


def test_a_cumulative_average_is_lost_in_evaluation_mode(file):
    x = torch.randn(3, 4)
    model = open_model(save(nn.BatchNorm1d(4, momentum=None).eval(), "pt2", file, [x]))
    with pytest.raises(ValueError, match="BatchNorm has no momentum"):
        model.train(x, x)


@pytest.mark.filterwarnings("ignore")
def test_decomposed_graphs(file):
    def decomposed(module):
        torch.export.save(torch.export.export(module, (x,)).run_decompositions(), file)
        return open_model(file)

    x, label = torch.randn(6, 4), torch.randn(6, 2)
    module = mlp(nn.BatchNorm1d(9))
    model, optimizer = decomposed(copy.deepcopy(module)), optimizer_for(module)
    for _ in range(2):
        expected = step(module, optimizer, mse_loss(module(x), label))
        assert model.train(x, label) == pytest.approx(expected, rel=1e-5)
    assert_close(model.infer(x), module.eval()(x).detach())
    assert_state(model, module)

    with pytest.raises(ValueError, match="BatchNorm is fixed in evaluation mode"):
        decomposed(module).train(x, label)
    with pytest.raises(ValueError, match="dropout is fixed in training mode"):
        decomposed(mlp(nn.Dropout1d())).infer(x)


def test_what_cannot_be_run_is_named(file):
    save(mlp(nn.Tanh()), "pt2", file, [torch.randn(3, 4)])
    for old, new, code, pattern in [
        (b"aten.tanh.", b"mine.kernel.", "unavailable", r"operator torch\.ops\.mine\.kernel"),
        (b"aten.tanh.default", b"higher_order.scan", "unavailable", "higher_order.scan"),
        (b'"major": 8', b'"major": 9', "unavailable", "version 9.*upgrade Plait"),
        (b'"name": "self"', b'"name": "other"', "corrupt_data", "lacks its argument self"),
        (b'"nodes"', b'"knots"', "corrupt_data", "is damaged"),
        (b'offset": {"as_int": 0}', b'offset": {"as_int": 1}', "corrupt_data", "reaches beyond"),
    ]:
        with fails(code, pattern):
            open_model(rewritten(file, old, new))


@pytest.mark.skipif(
    not os.environ.get("PLAIT_TEST_SLOW"), reason="compiles for a minute; set PLAIT_TEST_SLOW=1"
)
def test_a_compiled_package_infers(file):
    module, x = mlp(nn.Tanh()).eval(), torch.randn(5, 4)
    program = torch.export.export(module, (x,), dynamic_shapes=[{0: Dim("rows")}])
    torch._inductor.aoti_compile_and_package(program, package_path=str(file))
    model = open_model(file.rename(file.with_name("any name")))
    assert_close(model.infer(x[:3].double()), module(x[:3]).detach().double())
    for inputs in (x[:, :2], x[0], [x, x], x.long()):
        with pytest.raises(ValueError, match="failed on"):
            model.infer(inputs)
    with pytest.raises(ValueError, match="serves for inference"):
        model.train(x, x[:, :2])
