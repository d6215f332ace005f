"""The networks that are timed, and their targets."""

import itertools
from dataclasses import dataclass, replace

BUILT_IN, SCRIPT, EXPORTED = "built-in", "TorchScript", "exported"
CALLS = ("training", "inference")
CALLERS = ("C", "Fortran", "Python")
PEERS = ("PyTorch", "TorchFort")

# A peer above the first share of the peak leaves no room for a factor of 2. The second then holds.
NEAR_PEAK = 0.5
SHARE_OF_PEAK = 0.7
_LEAST_SPARSE_BATCH = 32  # See src/learn/cpu/product.cpp.


@dataclass(frozen=True)
class Case:
    group: str  # The cases of a group share a verdict.
    least: tuple[float, ...]  # The faster peer's time over Plait's, for each of CALLS that has one.
    batch: int
    sizes: tuple[int, ...] = ()  # Of an MLP.
    network: str = ""  # What it is, if not a plain MLP.
    form: str = BUILT_IN
    dtype: str = "float32"
    or_peak: bool = False

    def __str__(self) -> str:
        sizes = f"[{','.join(map(str, self.sizes))}]" if self.sizes else ""
        what = f"{sizes} {self.network}".strip()
        words = [what, f"batch {self.batch}" if self.batch else "", self.form, self.dtype]
        return ", ".join(word for word in words if word not in ("", BUILT_IN, "float32"))

    @property
    def may_skip_zeros(self) -> bool:
        """A share of the peak then counts operations that were not done, and meets no target."""
        return len(self.sizes) > 2 and self.batch >= _LEAST_SPARSE_BATCH

    def operations(self, call: str) -> int:
        """Those of an MLP's matrix products. The first layer's input needs no gradient."""
        layers = [2 * self.batch * a * b for a, b in itertools.pairwise(self.sizes)]
        return sum(layers) if call == "inference" else 3 * sum(layers) - layers[0]


def _small(group: str, batch: int, *sizes: int, dtype: str = "float32") -> Case:
    return Case(group, (6, 4), batch, sizes, dtype=dtype)


def _large(group: str, batch: int, *sizes: int) -> Case:
    return Case(group, (2, 2), batch, sizes, or_peak=True)


SMALL = (32, 64, 64, 8)
_IN_FILES = {
    "mlp": Case("Small MLP from a file", (1.5,), 32, SMALL),
    # With a LayerNorm it cannot run on the built-in kernels.
    "normed": Case("Small MLP from a file", (1.5,), 32, SMALL, "with LayerNorm"),
    "convolution": Case("Convolution and graph networks", (1, 1), 16, network="convolution"),
    "graph": Case("Convolution and graph networks", (1, 1), 0, network="graph"),
}
CASES = {
    "small-1": _small("Small", 1, *SMALL),
    "small-32": _small("Small", 32, *SMALL),
    "large-256": _large("Large", 256, 256, 512, 512, 64),
    "square-16": _large("Large", 16, 1024, 1024),
    "deep-16": _small("Other small shapes", 16, 10, 30, 30, 30, 30, 30, 3),
    "odd-8": _small("Other small shapes", 8, 5, 100, 50, 1),
    "critic-256": _large("Other large shapes", 256, 23, 64, 64, 1),
    "policy-256": _large("Other large shapes", 256, 17, 256, 256, 6),
    "policy-1": _large("Other large shapes", 1, 17, 256, 256, 6),
    "cells-4096": _large("Other large shapes", 4096, 9, 100, 100, 3),
    "small-1-float64": _small("Small, float64", 1, *SMALL, dtype="float64"),
    "small-32-float64": _small("Small, float64", 32, *SMALL, dtype="float64"),
    "large-256-float64": Case("Large, float64", (1, 1), 256, (256, 512, 512, 64), dtype="float64"),
    "square-16-float64": Case("Large, float64", (1, 1), 16, (1024, 1024), dtype="float64"),
    **{
        f"{name}-{form.lower()}": replace(case, form=form)
        for name, case in _IN_FILES.items()
        for form in (SCRIPT, EXPORTED)
    },
}
