"""Builds plait._torch for the installed torch, from the sources in the package, into a cache."""

import ctypes
import fcntl
import hashlib
import importlib
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from plait import _paths
from plait._errors import Error

OLDEST_TORCH = (2, 11)

_SOURCES = _paths.TORCH_SOURCES / "src"
_SOURCE_FOLDERS = ("c10d", "bindings/torch")
_LAYERS_USED = ("core", "shm", "comm")
_FLAGS = ("-std=c++20", "-O2", "-fPIC", "-fvisibility=hidden", "-DNDEBUG", "-DUSE_DISTRIBUTED")
_LIBRARIES = ("-lplait", "-ltorch_python", "-ltorch_cpu", "-lc10", "-pthread")
_SHOWN_ERROR_LINES = 30


@dataclass(frozen=True)
class Torch:
    """The torch that this Python imports, found without importing it."""

    package: Path
    version: str
    identity: str

    @staticmethod
    def find() -> "Torch":
        spec = importlib.util.find_spec("torch")
        if spec is None or spec.origin is None:
            raise ImportError("the backend needs torch; install it, or 'plait[torch]'")
        package = Path(spec.origin).parent
        identity = (package / "version.py").read_text()
        match = re.search(r"""^__version__ = ['"]((\d+)\.(\d+).*)['"]""", identity, re.MULTILINE)
        if match is None or (int(match[2]), int(match[3])) < OLDEST_TORCH:
            raise ImportError(
                f"found torch {match[1] if match else 'of no known version'} in {package}, but the "
                f"backend needs {OLDEST_TORCH[0]}.{OLDEST_TORCH[1]} or newer"
            )
        return Torch(package, match[1], identity)

    def folder(self, name: str, holding: str) -> Path:
        """A wheel keeps headers and libraries in the package, conda-forge under Python's prefix."""
        places = [self.package / name, Path(sys.base_prefix) / name]
        for place in places:
            if (place / holding).exists():
                return place
        raise _unavailable(f"torch's {holding} is in neither {places[0]} nor {places[1]}")


def source_files(sources: Path) -> list[Path]:
    return [file for name in _SOURCE_FOLDERS for file in sorted(sources.glob(f"{name}/*.cpp"))]


def translation_unit(sources: Path) -> str:
    """All of the extension as one file, because reading torch's headers is most of the work."""
    return "".join(f'#include "{file.relative_to(sources)}"\n' for file in source_files(sources))


def compile_flags(torch: Torch) -> list[str]:
    """What compiles the extension, apart from the folders of Plait's own files."""
    headers = torch.folder("include", "torch/csrc/distributed/c10d/Backend.hpp")
    python = Path(sysconfig.get_path("include"))
    if not (python / "Python.h").exists():
        raise _unavailable(f"{python} has no Python.h; install python3-dev or its like")
    outside = [headers, headers / "torch/csrc/api/include", python]
    if not (headers / "pybind11").exists():
        outside.append(torch.folder("include", "pybind11"))
    return [*_FLAGS, *(f"-isystem{folder}" for folder in outside)]


def cached_file(torch: Torch) -> Path:
    """Where the build for this torch, Python and Plait belongs."""
    digest = hashlib.sha256(f"{torch.identity}{_FLAGS}{_LIBRARIES}".encode())
    for folder in (_SOURCES, *(_paths.HEADERS / "plait" / layer for layer in _LAYERS_USED)):
        for file in sorted(folder.rglob("*.[ch]pp")):
            digest.update(file.read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    name = f"{torch.version}-{digest.hexdigest()[:16]}"
    return (
        cache.absolute()
        / "plait"
        / "torch"
        / name
        / f"_torch{sysconfig.get_config_var('EXT_SUFFIX')}"
    )


def build(*, force: bool = False) -> Path:
    """Builds the extension unless the cache has it, and returns its file."""
    torch = Torch.find()
    target = cached_file(torch)
    if target.exists() and not force:
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = (target.parent / "lock").open("w")
    except OSError as error:
        raise _unavailable(f"{error}; set XDG_CACHE_HOME to a folder you can write to") from error
    with lock:
        # All ranks of a job come here at once. The first builds, and the others find its result.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if force or not target.exists():
            _say(f"building the backend for torch {torch.version}; this happens once")
            start = time.monotonic()
            _compile(torch, target)
            _say(f"built it in {time.monotonic() - start:.0f} s")
    return target


def load() -> ModuleType:
    """Imports the extension, after building it if need be."""
    file = build()
    # It has no run path, and so fits every installation: these load the libraries it needs.
    importlib.import_module("torch.distributed")
    ctypes.CDLL(str(_paths.LIBRARIES / "libplait.so"))
    spec = importlib.util.spec_from_file_location("plait._torch", file)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _compile(torch: Torch, target: Path) -> None:
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    if not compiler or shutil.which(compiler[0]) is None:
        raise _unavailable(
            f"found no compiler {shlex.join(compiler)}; install g++ 12 or newer, or set CXX"
        )
    folders = {torch.folder("lib", f"lib{name}.so") for name in ("torch_cpu", "torch_python")}
    unfinished = target.with_name(f"unfinished-{os.getpid()}")
    command = [*compiler, f"-I{_paths.HEADERS}", f"-I{_SOURCES}", *compile_flags(torch)]
    command += ["-shared", "-xc++", "-", "-o", str(unfinished)]
    command += [*(f"-L{folder}" for folder in (_paths.LIBRARIES, *folders)), *_LIBRARIES]
    try:
        # Quoted includes are looked for in the working folder first.
        unit = translation_unit(_SOURCES)
        result = subprocess.run(command, input=unit, cwd=_SOURCES, capture_output=True, text=True)
        if result.returncode != 0:
            log = target.with_name("build.log")
            log.write_text(f"{shlex.join(command)}\n{result.stderr}")
            shown = "\n".join(result.stderr.splitlines()[:_SHOWN_ERROR_LINES])
            raise _unavailable(f"{compiler[0]} failed (see {log}):\n{shown}")
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)


def _unavailable(reason: str) -> Error:
    return Error(f"cannot build the torch backend: {reason}", "unavailable")


def _say(text: str) -> None:
    print(f"plait: {text}", file=sys.stderr, flush=True)
