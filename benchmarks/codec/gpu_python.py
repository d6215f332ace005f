"""Times plait.compress and plait.decompress on CUDA tensors, with their allocations."""

import statistics
import time
from collections.abc import Callable
from typing import Literal

import torch

import plait

BOUND = 1e-4
REPEATS = 31
SIZES = {"4 KiB": 1 << 12, "1 MiB": 1 << 20, "32 MiB": 1 << 25, "1 GiB": 1 << 30}
DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


def microseconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def measure(x: torch.Tensor, level: Literal["fast", "small"]) -> str:
    blob = plait.compress(x, BOUND, level)
    error = (plait.decompress(blob).double() - x.double()).abs().max().item()
    if not error <= BOUND:
        raise RuntimeError(f"the error is {error}, beyond the bound of {BOUND}")
    compressing = microseconds(lambda: plait.compress(x, BOUND, level))
    decompressing = microseconds(lambda: plait.decompress(blob))
    return f"{compressing:10.0f}{decompressing:12.0f}"


def main() -> None:
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, noise at {BOUND}, microseconds, median of {REPEATS}")
    print(f"{'':17}{'fast':>22}{'small':>22}")
    print(f"{'dtype':10}{'size':>7}" + f"{'compress':>10}{'decompress':>12}" * 2 + f"{'clone':>7}")
    for dtype in DTYPES:
        for name, size in SIZES.items():
            x = torch.empty(size // dtype.itemsize, dtype=dtype, device="cuda").normal_(0, 0.02)
            times = f"{measure(x, 'fast')}{measure(x, 'small')}{microseconds(x.clone):7.0f}"
            print(f"{str(dtype).removeprefix('torch.'):10}{name:>7}{times}")


if __name__ == "__main__":
    main()
