"""Checks format, style and types. `./run lint` installs the tools and then calls this."""

import argparse
import subprocess
import time
from collections.abc import Callable, Collection
from pathlib import Path

import clang_tidy

Check = Callable[[list[Path]], bool]


def repository_files(paths: list[str]) -> list[Path]:
    """The files at or under `paths` that git does not ignore; all of them if there is no path."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths]
    names = subprocess.check_output(command, text=True).split("\0")
    return sorted({Path(name) for name in names if Path(name).is_file()})


def tool(*command: str) -> Check:
    return lambda files: subprocess.run([*command, *files]).returncode == 0


def checks(files: list[Path], fix: bool) -> list[tuple[str, Check, list[Path]]]:
    def ending_in(suffixes: Collection[str]) -> list[Path]:
        return [file for file in files if file.suffix in suffixes]

    native = ending_in(clang_tidy.SUFFIXES | {".cu", ".cuh"})
    python = ending_in({".py", ".pyi"})
    typed = [file for file in python if file.parts[0] in {"python", "scripts"}]
    fortran = ending_in({".f90"})
    shell = ending_in({".sh"}) + [file for file in files if file.name == "run"]
    return [
        ("clang-format", tool("clang-format", *(["-i"] if fix else ["-n", "-Werror"])), native),
        ("ruff format", tool("ruff", "format", "-q", *([] if fix else ["--diff"])), python),
        ("ruff check", tool("ruff", "check", "-q", *(["--fix"] if fix else [])), python),
        ("fortitude", tool("fortitude", "check", "-q", *(["--fix"] if fix else [])), fortran),
        ("shellcheck", tool("shellcheck", "--external-sources"), shell),
        ("mypy", tool("mypy", "--no-error-summary"), typed),
        ("clang-tidy", clang_tidy.check, ending_in(clang_tidy.SUFFIXES)),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./run lint", description="Checks format, style and types."
    )
    parser.add_argument("--fix", action="store_true", help="reformat, and apply ruff's safe fixes")
    parser.add_argument("paths", nargs="*", metavar="FILE", help="files or folders (default: all)")
    arguments = parser.parse_args()
    for path in arguments.paths:
        if not Path(path).exists():
            parser.error(f"{path} does not exist (paths start at the root of the checkout)")

    all_passed = True
    for name, check, files in checks(repository_files(arguments.paths), arguments.fix):
        if files:
            start = time.monotonic()
            passed = check(files)
            verdict = "ok" if passed else "FAILED"
            seconds = time.monotonic() - start
            print(f"{name:<13} {verdict:<7} {len(files):>4} files {seconds:6.1f} s", flush=True)
            all_passed &= passed
    return 0 if all_passed else 1


if __name__ == "__main__":
    raise SystemExit(main())
