"""Builds what needs torch for the installed one, from the sources in the package, into a cache.

That is plait._torch, the torch.distributed backend, and libplait_torch, which the learner needs.
"""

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
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from plait import _paths
from plait._errors import Error

OLDEST_TORCH = (2, 11)
BACKEND_FOLDERS = ("c10d", "bindings/torch")
LEARNER_FOLDERS = ("learn/torch",)

_SOURCES = _paths.TORCH_SOURCES / "src"
_LAYERS_USED = ("core", "shm", "comm")
_FLAGS = ("-std=c++23", "-O2", "-fPIC", "-fvisibility=hidden", "-DNDEBUG", "-DUSE_DISTRIBUTED")
_LIBRARIES = ("-lplait", "-ltorch_python", "-ltorch_cpu", "-lc10", "-pthread")
_LEARNER = "libplait_torch.so"
_LEARNER_FLAGS = ("-std=c++23", "-O1", "-fPIC", "-fopenmp", "-DNDEBUG")
_LEARNER_LIBRARIES = ("-lplait", "-ltorch_cpu", "-lc10", f"-Wl,-z,nodelete,-soname,{_LEARNER}")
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
            raise ImportError("this part of Plait needs torch; install it, or 'plait[torch]'")
        package = Path(spec.origin).parent
        identity = (package / "version.py").read_text()
        match = re.search(r"""^__version__ = ['"]((\d+)\.(\d+).*)['"]""", identity, re.MULTILINE)
        if match is None or (int(match[2]), int(match[3])) < OLDEST_TORCH:
            raise ImportError(
                f"found torch {match[1] if match else 'of no known version'} in {package}, but "
                f"Plait needs {OLDEST_TORCH[0]}.{OLDEST_TORCH[1]} or newer"
            )
        return Torch(package, match[1], identity)

    def folder(self, name: str, holding: str) -> Path:
        """A wheel keeps headers and libraries in the package, conda-forge under Python's prefix."""
        places = [self.package / name, Path(sys.base_prefix) / name]
        for place in places:
            if (place / holding).exists():
                return place
        raise _unavailable(f"torch's {holding} is in neither {places[0]} nor {places[1]}")


def source_files(sources: Path, folders: Iterable[str]) -> list[Path]:
    return [file for name in folders for file in sorted(sources.glob(f"{name}/*.cpp"))]


def translation_unit(sources: Path, folders: Iterable[str]) -> str:
    """These folders as one file, because reading torch's headers is most of the work."""
    files = source_files(sources, folders)
    return "".join(f'#include "{file.relative_to(sources)}"\n' for file in files)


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


def learner_flags(torch: Torch) -> list[str]:
    """Likewise for the learner's library."""
    headers = torch.folder("include", "torch/csrc/jit/serialization/import.h")
    return [*_LEARNER_FLAGS, f"-isystem{headers}", f"-isystem{headers}/torch/csrc/api/include"]


def cached_file(torch: Torch) -> Path:
    """Where the backend for this torch, Python and Plait belongs."""
    folders = [_SOURCES / "c10d", _SOURCES / "bindings"]
    folders += [_paths.HEADERS / "plait" / layer for layer in _LAYERS_USED]
    name = f"_torch{sysconfig.get_config_var('EXT_SUFFIX')}"
    return _cache_folder(torch, f"{_FLAGS}{_LIBRARIES}", folders) / name


def learner_file(torch: Torch) -> Path:
    """The package's libplait_torch if it was built for this torch, else a place in the cache."""
    library = (torch.folder("lib", "libtorch_cpu.so") / "libtorch_cpu.so").resolve()
    release = re.split(r"[^\d.]", torch.version)[0].rstrip(".")
    # As FindPlaitTorch.cmake has it.
    identity = f"{library}\n{release}\n{library.stat().st_size}\n"
    built_for = (_paths.LIBRARIES / _LEARNER).with_suffix(".txt")
    if built_for.exists() and built_for.read_text() == identity:
        return _paths.LIBRARIES / _LEARNER
    # Programs load it with no Python to help, so it holds the paths of the libraries that it needs.
    settings = f"{_LEARNER_FLAGS}{_LEARNER_LIBRARIES}{library}{_paths.LIBRARIES}"
    folders = [_SOURCES / "learn", _SOURCES / "capi", _SOURCES / "core", _paths.HEADERS]
    return _cache_folder(torch, settings, folders) / _LEARNER


def build(*, force: bool = False) -> Path:
    """Builds the extension unless the cache has it, and returns its file."""
    torch = Torch.find()

    def arguments() -> list[str]:
        folders = {torch.folder("lib", f"lib{name}.so") for name in ("torch_cpu", "torch_python")}
        search = [f"-L{folder}" for folder in (_paths.LIBRARIES, *folders)]
        return [*compile_flags(torch), *search, *_LIBRARIES]

    name = f"the backend for torch {torch.version}"
    return _build_once(name, cached_file(torch), BACKEND_FOLDERS, arguments, force)


def learner_library(*, force: bool = False) -> Path:
    """libplait_torch for the installed torch, after building it if need be."""
    torch = Torch.find()
    target = learner_file(torch)
    if target.parent == _paths.LIBRARIES:
        return target

    def arguments() -> list[str]:
        words = [*map(str, source_files(_SOURCES, ["capi/learn"])), *learner_flags(torch)]
        for folder in (_paths.LIBRARIES, torch.folder("lib", "libtorch_cpu.so")):
            words += [f"-L{folder}", "-Xlinker", f"-rpath={folder}"]
        exports = f"--version-script={_paths.TORCH_SOURCES / 'exports.map'}"
        return [*words, "-Xlinker", exports, *_LEARNER_LIBRARIES]

    name = f"the learner for torch {torch.version}"
    return _build_once(name, target, LEARNER_FOLDERS, arguments, force)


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


def _cache_folder(torch: Torch, settings: str, sources: Iterable[Path]) -> Path:
    digest = hashlib.sha256(f"{torch.identity}{settings}".encode())
    for folder in sources:
        for file in sorted([*folder.rglob("*.[ch]pp"), *folder.rglob("*.h")]):
            digest.update(file.read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache.absolute() / "plait" / "torch" / f"{torch.version}-{digest.hexdigest()[:16]}"


def _build_once(
    name: str, target: Path, folders: Iterable[str], arguments: Callable[[], list[str]], force: bool
) -> Path:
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
            _say(f"building {name}; this happens once")
            start = time.monotonic()
            _compile(translation_unit(_SOURCES, folders), arguments(), target)
            _say(f"built it in {time.monotonic() - start:.0f} s")
    return target


def _compile(unit: str, arguments: list[str], target: Path) -> None:
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    if not compiler or shutil.which(compiler[0]) is None:
        raise _unavailable(
            f"found no compiler {shlex.join(compiler)}; install g++ 16 or newer, or set CXX"
        )
    unfinished = target.with_name(f"unfinished-{os.getpid()}")
    command = [*compiler, f"-I{_paths.HEADERS}", f"-I{_SOURCES}", "-shared", "-xc++", "-"]
    command += ["-o", str(unfinished), *arguments]
    try:
        # Quoted includes are looked for in the working folder first.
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
    return Error(f"cannot build Plait's parts for torch: {reason}", "unavailable")


def _say(text: str) -> None:
    print(f"plait: {text}", file=sys.stderr, flush=True)
