"""Builds and runs the GPU tests and benchmarks, and prints one table. `./run gpu-check` calls it.

They are found by their file names, so a new one needs no line here:

  tests/LAYER/cuda_test.cpp      the tests of LAYER_test that have Cuda in their names
  tests/LAYER/test_cuda*.py      pytest, with a process for each file
  benchmarks/LAYER/gpu_NAME.cpp  the program LAYER_gpu_NAME
  benchmarks/LAYER/gpu_NAME.py   a script
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

SECONDS_FOR_A_CHECK = 240
SHOWN_LOG_LINES = 40


@dataclass(frozen=True)
class Check:
    source: Path
    command: list[str]
    log: Path
    target: str | None = None
    report: Path | None = None  # JUnit XML. A benchmark has none.


@dataclass(frozen=True)
class Outcome:
    check: Check
    passed: bool
    summary: str
    seconds: float


def find_checks(build: Path, logs: Path) -> list[Check]:
    def check_of(source: Path) -> Check:
        layer = source.parent.name
        name = f"{layer}_{source.stem}"
        log, report = logs / f"{name}.log", logs / f"{name}.xml"
        if source.name == "cuda_test.cpp":
            program = build / source.parent / f"{layer}_test"
            command = [str(program), "--gtest_filter=*Cuda*", f"--gtest_output=xml:{report}"]
            return Check(source, command, log, program.name, report)
        if source.parts[0] == "tests":
            command = [sys.executable, "-m", "pytest", str(source), f"--junitxml={report}"]
            return Check(source, command, log, report=report)
        if source.suffix == ".cpp":
            return Check(source, [str(build / source.parent / name)], log, name)
        return Check(source, [sys.executable, str(source)], log)

    patterns = [
        "tests/*/cuda_test.cpp",
        "tests/*/test_cuda*.py",
        "benchmarks/*/gpu_*.cpp",
        "benchmarks/*/gpu_*.py",
    ]
    return [check_of(source) for pattern in patterns for source in sorted(Path().glob(pattern))]


def build_for(checks: list[Check], build: Path) -> None:
    def make(components: list[str], targets: list[str]) -> None:
        targets = [*targets, *(f"component_{component}" for component in components)]
        made = subprocess.run(
            ["cmake", "--build", build, "--target", *targets], stdout=subprocess.PIPE, text=True
        )
        if made.returncode != 0:
            sys.exit(f"{made.stdout}The build failed.")
        for component in components:
            install = ["cmake", "--install", str(build), "--prefix", "python/plait", "--component"]
            subprocess.run([*install, component], stdout=subprocess.DEVNULL, check=True)

    layers = {check.source.parent.name for check in checks}
    components = ["plugins", "torch"] if "learn" in layers else ["plugins"]
    make(["library", "python"], [])
    with ThreadPoolExecutor() as meanwhile:
        if "c10d" in layers:  # If this fails, its tests try again and show why.
            backend = [sys.executable, "-m", "plait", "build", "backend"]
            meanwhile.submit(subprocess.run, backend, capture_output=True)
        make(components, [check.target for check in checks if check.target])


def count_tests(report: Path) -> Counter[str]:
    def verdict(case: ElementTree.Element) -> str:
        if case.find("failure") is not None or case.find("error") is not None:
            return "failed"
        return "passed" if case.find("skipped") is None else "skipped"

    return Counter(verdict(case) for case in ElementTree.parse(report).iter("testcase"))


def run(check: Check) -> Outcome:
    if check.report:
        check.report.unlink(missing_ok=True)
    start = time.monotonic()
    with check.log.open("w") as log:
        process = subprocess.Popen(
            check.command, stdout=log, stderr=subprocess.STDOUT, process_group=0
        )
    try:
        passed = process.wait(SECONDS_FOR_A_CHECK) == 0
        summary = "measured" if passed and not check.report else f"exit code {process.returncode}"
    except subprocess.TimeoutExpired:
        passed, summary = False, "timed out"
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    if check.report and check.report.exists():
        counts = count_tests(check.report)
        summary = ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
        # Without a GPU, all that pass are the tests of its absence.
        passed = passed and counts["passed"] > counts["skipped"]
    return Outcome(check, passed, summary, time.monotonic() - start)


def show(outcomes: list[Outcome]) -> None:
    for outcome in outcomes:
        lines = outcome.check.log.read_text(errors="replace").splitlines()
        if not outcome.passed:
            print(f"\n--- The end of {outcome.check.log}", *lines[-SHOWN_LOG_LINES:], sep="\n")
        elif not outcome.check.report:
            print(f"\n--- {outcome.check.source}", *lines, sep="\n")
    print(f"\n{'check':44}{'result':8}{'seconds':>7}")
    for outcome in outcomes:
        result = "ok" if outcome.passed else "NOT OK"
        print(f"{outcome.check.source!s:44}{result:8}{outcome.seconds:7.0f}  {outcome.summary}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run gpu-check", usage="%(prog)s [options] [LAYER ...]")
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("layers", nargs="*", metavar="LAYER", help="only these, such as codec")
    parser.add_argument("--only", choices=["tests", "benchmarks"])
    parser.add_argument("--logs", type=Path, help="the folder for each check's whole output")
    arguments = parser.parse_intermixed_args()
    logs = arguments.logs or arguments.build / "gpu-logs"
    checks = find_checks(arguments.build, logs)
    layers = sorted({check.source.parent.name for check in checks})
    if unknown := [layer for layer in arguments.layers if layer not in layers]:
        parser.error(f"there is no GPU check for {unknown[0]!r}; choose from: {' '.join(layers)}")
    checks = [
        check
        for check in checks
        if check.source.parent.name in (arguments.layers or layers)
        and arguments.only in (None, check.source.parts[0])
    ]
    if not checks:
        parser.error(f"those layers have no GPU {arguments.only}")

    logs.mkdir(parents=True, exist_ok=True)
    start = time.monotonic()
    print("==> Building", flush=True)
    build_for(checks, arguments.build)
    print(f"==> Built in {time.monotonic() - start:.0f} s; running the checks", flush=True)
    # Tests share the GPU. A benchmark has it alone.
    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(run, [check for check in checks if check.report]))
    outcomes += [run(check) for check in checks if not check.report]
    show(outcomes)
    return 0 if all(outcome.passed for outcome in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
