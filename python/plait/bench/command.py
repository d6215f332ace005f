"""What the `plait bench` commands share: their option types and their summary."""

import argparse
import datetime
import importlib.metadata
import platform
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeVar

from plait.bench import launch, report

T = TypeVar("T")


def print_summary(findings: report.Findings, machine: dict[str, str], markdown: bool) -> None:
    parts = [report.verdict_table(findings.verdicts).render(markdown)] if findings.verdicts else []
    for title, entries in (
        ("Measured with", machine | findings.versions),
        ("Left out", findings.left_out),
        ("Failed", findings.failures),
    ):
        if entries:
            parts.append(report.listing(title, entries, markdown))
    print("\n\n".join(parts))


def describe_machine() -> dict[str, str]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "Date": datetime.date.today().isoformat(),
        "Processor": f"{model[1] if model else platform.machine()}, {len(launch.cores())} cores",
        "Plait": importlib.metadata.version("plait"),
    }


def list_of(parse: Callable[[str], T]) -> Callable[[str], list[T]]:
    def parse_list(text: str) -> list[T]:
        try:
            return list(dict.fromkeys(map(parse, text.split(","))))
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse_list


def one_of(names: Collection[str]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in names:
            raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(names)}")
        return text

    return parse


def at_least(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
        return int(text)

    return parse
