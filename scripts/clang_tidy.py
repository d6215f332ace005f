"""Runs clang-tidy, and remembers each clean result by everything that went into it."""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from plait import _torch_build

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "release"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "plait" / "clang-tidy"
JOBS = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0)))
HEADER_SUFFIXES = {".h", ".hpp"}
SUFFIXES = {".c", ".cpp"} | HEADER_SUFFIXES


@dataclass(frozen=True)
class Unit:
    """A file and the command that compiles it, less the input and the output."""

    file: Path
    compiler: str
    flags: tuple[str, ...]
    built: bool = True


def torch_units() -> dict[Unit, list[Path]]:
    """The parts that need torch as they are compiled: one file each, which includes the others."""
    torch = _torch_build.Torch.find()
    suspicious = "(bugprone-suspicious-include)\n"
    units = {}
    for name, folders, flags in (
        ("backend", _torch_build.BACKEND_FOLDERS, _torch_build.compile_flags(torch)),
        ("learner", _torch_build.LEARNER_FOLDERS, _torch_build.learner_flags(torch)),
    ):
        file = BUILD / f"{name}_unit.cpp"
        includes = _torch_build.translation_unit(ROOT / "src", folders)
        file.write_text(f"// NOLINTBEGIN{suspicious}{includes}// NOLINTEND{suspicious}")
        unit = Unit(file, os.environ.get("CXX", "c++"), (*standalone_unit(file).flags, *flags))
        units[unit] = _torch_build.source_files(ROOT / "src", folders)
    return units


def built_units() -> dict[Path, Unit]:
    units = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        if file.suffix in SUFFIXES and file.is_relative_to(ROOT) and BUILD not in file.parents:
            compiler, *words = shlex.split(entry["command"])
            units[file] = Unit(file, compiler, tuple(words[: words.index("-o")]))
    return units


def standalone_unit(file: Path) -> Unit:
    """For a file that the build does not compile, such as a program that a test builds."""
    language = ("-xc", "-std=c23") if file.suffix in {".c", ".h"} else ("-xc++", "-std=c++23")
    folders = (f"-I{ROOT / folder}" for folder in ("include", "src", "tests"))
    flags = (*language, "-Wall", "-Wextra", *folders)
    return Unit(file, os.environ.get("CXX", "c++"), flags, built=False)


@functools.cache
def inputs(unit: Unit) -> frozenset[Path] | None:
    """Every file that the preprocessor reads, or None if it fails."""
    command = [unit.compiler, *unit.flags, "-M", "-MT", "unit", str(unit.file)]
    rule = subprocess.run(command, cwd=BUILD, capture_output=True, text=True)
    if rule.returncode != 0:
        return None
    words = re.findall(r"(?:\\ |\S)+", rule.stdout.replace("\\\n", " "))[1:]
    return frozenset(Path(os.path.normpath(BUILD / word.replace("\\ ", " "))) for word in words)


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@functools.cache
def version() -> str:
    banner = subprocess.check_output(["clang-tidy", "--version"], text=True)
    return next(line for line in banner.splitlines() if "version" in line)


@functools.cache
def gcc_folder(compiler: str) -> Path:
    """Tells clang-tidy whose standard library to read: the system's may be older."""
    library = subprocess.check_output([compiler, "-print-libgcc-file-name"], text=True)
    return Path(library.strip()).parent.resolve()


def clean_mark(unit: Unit, read: frozenset[Path]) -> Path:
    """The cache entry. It ignores where the checkout lies, so that checkouts share it."""
    settings = [*(folder / ".clang-tidy" for folder in unit.file.parents), Path(__file__).resolve()]
    files = [*read, *(file for file in settings if file.exists())]
    facts = [version(), str(unit.file), *unit.flags]
    facts += sorted(f"{digest(file)} {file}" for file in files)
    return CACHE / hashlib.sha256("\n".join(facts).replace(str(ROOT), "").encode()).hexdigest()


def findings(unit: Unit) -> str:
    """What clang-tidy has to say against one unit: nothing if it is clean."""
    read = inputs(unit)
    if not read and not unit.built:
        print(f"clang-tidy skips {unit.file.relative_to(ROOT)}: this build lacks what it includes")
        return ""
    mark = clean_mark(unit, read) if read else None
    if mark and mark.exists():
        return ""
    # CMake names no standard where it is GCC's default, and clang's default is an older one.
    default = ["-std=gnu23"] if unit.file.suffix == ".c" else []
    command = ["clang-tidy", "--quiet", str(unit.file), "--", *default, *unit.flags]
    command += [f"--gcc-install-dir={gcc_folder(unit.compiler)}"]
    if "-fopenmp" in unit.flags:  # clang-tidy comes without omp.h.
        command += [f"-idirafter{gcc_folder(unit.compiler) / 'include'}"]
    command += ["-Wno-unknown-warning-option", "-Wno-pragma-once-outside-header"]
    result = subprocess.run(command, cwd=BUILD, capture_output=True, text=True)
    if result.returncode != 0:
        return result.stdout or result.stderr or f"clang-tidy died on {unit.file}"
    if mark:
        mark.touch()
    return ""


def units_covering(files: Sequence[Path], pool: ThreadPoolExecutor) -> list[Unit]:
    """Each source file, and for each header the lightest unit that includes it."""
    built = built_units()
    torch = torch_units()
    in_torch = {file: unit for unit, parts in torch.items() for file in parts if file in files}
    sources = [f for f in files if f.suffix not in HEADER_SUFFIXES and f not in in_torch]
    units = [built.get(f) or standalone_unit(f) for f in sources] + list(set(in_torch.values()))

    def including(header: Path, among: list[Unit]) -> list[Unit]:
        scanned = zip(among, pool.map(inputs, among), strict=True)
        return [unit for unit, read in scanned if read and header in read]

    for header in (file for file in files if file.suffix in HEADER_SUFFIXES):
        if not including(header, units):
            users = including(header, [*built.values(), *torch])
            lightest = min(users, key=lambda unit: len(inputs(unit) or ()), default=None)
            units.append(lightest or standalone_unit(header))
    return units


def check(files: Sequence[Path]) -> bool:
    """Prints the findings in these files, and says whether they are clean."""
    CACHE.mkdir(parents=True, exist_ok=True)
    clean = True
    with ThreadPoolExecutor(JOBS) as pool:
        units = units_covering([file.resolve() for file in files], pool)
        for job in as_completed([pool.submit(findings, unit) for unit in units]):
            if text := job.result():
                print(text, flush=True)
                clean = False
    return clean
