"""plait.compress and plait.decompress on CUDA arrays."""

import numpy as np
import pytest
import torch

import plait

pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="this machine has no CUDA GPU"
)


def field(dtype=torch.float32):
    noise = torch.randn(20, 100, 130, generator=torch.Generator().manual_seed(0))
    return noise.cumsum(2).to(dtype)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("level", ["small", "fast"])
@pytest.mark.parametrize("bound", [{"max_error": 0.01}, {"rel_error": 1e-4}, {"max_error": 0}])
def test_the_gpu_writes_and_reads_the_bytes_of_the_cpu(dtype, level, bound):
    x = field(dtype).transpose(0, 1)
    expected = plait.compress(x, level=level, **bound)
    blob = plait.compress(x.cuda().requires_grad_(), level=level, **bound)
    y = plait.decompress(blob)
    assert blob.is_cuda and y.is_cuda
    assert torch.equal(blob.cpu(), expected)
    assert torch.equal(y.cpu(), plait.decompress(expected))


def test_streams_move_between_devices():
    blob = plait.compress(field(), 0.01)
    expected = plait.decompress(blob)
    misplaced = torch.cat([blob[:1], blob]).cuda()[1:]
    for source in (blob, blob.numpy(), blob.numpy().tobytes(), misplaced):
        assert torch.equal(plait.decompress(source, "cuda"), expected.cuda())
        out = torch.empty(3, 100, 130, device="cuda")
        assert torch.equal(plait.decompress(source, out=out, rows=slice(5, 8)).cpu(), expected[5:8])
    assert torch.equal(plait.decompress(blob.cuda(), torch.device("cpu")), expected)
    assert plait.describe(blob.cuda()) == plait.describe(blob)


def test_empty_tensors_and_reused_buffers():
    assert plait.decompress(plait.compress(torch.empty(0, 3, device="cuda"), 1)).shape == (0, 3)
    x = field().cuda()
    out = torch.empty(plait.max_compressed_bytes(x), dtype=torch.uint8, device="cuda")
    blob = plait.compress(x, 0.01, out=out)
    assert blob.data_ptr() == out.data_ptr()
    assert torch.equal(blob, plait.compress(x, 0.01))


def test_work_follows_the_current_stream():
    x = field().cuda()
    expected = plait.compress(x + 1, 0.01)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        late = x.clone()
        torch.cuda._sleep(100_000_000)
        assert torch.equal(plait.compress(late.add_(1), 0.01), expected)


def test_a_state_dict(tmp_path):
    plait.save({"x": field().cuda()}, tmp_path / "state", rel_error=1e-3)
    expected = plait.decompress(plait.compress(field(), rel_error=1e-3))
    assert torch.equal(plait.load(tmp_path / "state", "cuda")["x"], expected.cuda())


def test_damage_is_found():
    blob = plait.compress(field().cuda(), 0.01)
    blob[len(blob) // 2] ^= 1
    with pytest.raises(plait.Error, match="damaged"):
        plait.decompress(blob)


def test_cupy_gives_cupy():
    cupy = pytest.importorskip("cupy")
    x = field().numpy()
    expected = plait.compress(x.T, 0.01)
    with cupy.cuda.Stream(non_blocking=True):
        blob = plait.compress(cupy.asarray(x).T, 0.01)
        y = plait.decompress(blob)
        assert np.array_equal(blob.get(), expected)
        assert np.array_equal(y.get(), plait.decompress(expected))
        assert np.array_equal(plait.decompress(blob, "cpu"), y.get())
        assert np.array_equal(plait.decompress(expected, out=cupy.empty_like(y)).get(), y.get())
