"""A layer includes only the layers beneath it, and torch and Python stay at the top."""

import re
from pathlib import Path, PurePosixPath

import pytest

ROOT = Path(__file__).resolve().parents[2]

USES = {
    "core": [],
    "shm": ["core"],
    "codec": ["core"],
    "comm": ["shm", "codec"],
    "global": ["comm"],
    "rpc": ["shm", "codec"],
    "elastic": ["rpc", "comm"],
    "envpool": ["shm"],
    "c10d": ["comm"],
    "learn": ["comm"],
}
FACES = {"capi", "fortran", "bindings"}
TORCH_FOLDERS = ("src/c10d", "src/learn/torch", "src/bindings/torch")

SOURCE_SUFFIXES = {".c", ".cpp", ".cu", ".cuh", ".h", ".hpp"}
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])(.+?)[>"]', re.MULTILINE)
TORCH_HEADER = re.compile(r"(torch|ATen|c10)/")
PYTHON_HEADER = re.compile(r"Python\.h|(nanobind|pybind11)/|torch/(python|extension)\.h")


def beneath(layer):
    return {layer}.union(*map(beneath, USES[layer]))


def part_of(path):
    """The layer or face of a path in the repository or in an #include; None if there is none."""
    *folders, _ = PurePosixPath(path).parts
    name = next((f for f in folders if f not in {"src", "include", "plait"}), None)
    return name if name in USES or name in FACES else None


def violations(path, text):
    part = part_of(path)
    may_use_torch = path.startswith(TORCH_FOLDERS)
    includes = INCLUDE.findall(text)
    for bracket, header in includes:
        own = bracket == '"' or header.startswith("plait")
        used = part_of(header) if own else None
        needs_torch = TORCH_HEADER.match(header) or f"src/{header}".startswith(TORCH_FOLDERS)
        if ".." in header.split("/"):
            yield f"{header}: name it from src/ or include/"
        elif part in USES and own and header in {"plait.h", "plait/plait.hpp"}:
            yield f"{header} holds every layer"
        elif part in USES and used and used not in beneath(part):
            yield f"{part} may not use {used} ({header})"
        elif path.startswith("include/") and used and not header.startswith("plait/"):
            yield f"a public header includes the private {header}"
        elif needs_torch and not may_use_torch:
            yield f"{header} brings in torch"
        elif PYTHON_HEADER.match(header) and part != "bindings":
            yield f"{header} brings in Python"
        elif may_use_torch and header.startswith("fmt/"):
            yield f"{header} would clash with torch's own copy of fmt"


def test_every_include_respects_the_layers():
    files = [
        file
        for top in ("include", "src")
        for file in (ROOT / top).rglob("*")
        if file.suffix in SOURCE_SUFFIXES
    ]
    assert files
    found = [
        f"{file.relative_to(ROOT)}: {violation}"
        for file in files
        for violation in violations(str(file.relative_to(ROOT)), file.read_text())
    ]
    assert found == []


def test_every_folder_is_a_face_or_a_layer_with_tests():
    folders = {f.name for top in ("src", "include/plait") for f in (ROOT / top).glob("*/")}
    layers = {name for name in folders - FACES if (ROOT / "src" / name).is_dir()}
    assert layers <= USES.keys()
    assert [name for name in layers if not (ROOT / "tests" / name).is_dir()] == []


@pytest.mark.parametrize(
    ("path", "header", "complaint"),
    [
        ("src/core/a.cpp", '"shm/ring.hpp"', "core may not use shm"),
        ("src/codec/cuda/a.cu", '"plait/shm/heap.hpp"', "codec may not use shm"),
        ("include/plait/shm/a.hpp", "<plait/comm/work.hpp>", "shm may not use comm"),
        ("src/comm/a.cpp", '"capi/barrier.hpp"', "comm may not use capi"),
        ("src/shm/a.cpp", '"../comm/a.hpp"', "name it from"),
        ("src/shm/a.cpp", '"plait/plait.hpp"', "every layer"),
        ("include/plait/comm/a.hpp", '"core/fail.hpp"', "private"),
        ("src/comm/a.cpp", "<ATen/ATen.h>", "brings in torch"),
        ("src/bindings/core/a.cpp", '"c10d/backend.hpp"', "brings in torch"),
        ("src/c10d/a.cpp", "<pybind11/pybind11.h>", "brings in Python"),
        ("src/c10d/a.cpp", "<fmt/format.h>", "clash"),
    ],
)
def test_the_rules_catch(path, header, complaint):
    (violation,) = violations(path, f"#include {header}\n")
    assert complaint in violation
