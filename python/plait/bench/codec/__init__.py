"""Times the codec beside zfp, SZ3, Blosc2 and a plain copy, and holds it to its targets.

All suites together take about two minutes and 4 GiB. To measure your own data:
plait bench codec --suites data --files field.npy --max-errors 1e-3,1e-4
"""

import argparse
import importlib.metadata
import sys
from pathlib import Path

from plait.bench import report
from plait.bench.cases import KIB, MIB, parse_size
from plait.bench.codec import contenders, data
from plait.bench.codec.suites import Suites
from plait.bench.command import at_least, describe_machine, list_of, one_of, print_summary
from plait.cli._files import add_raw_options

_SUITES = ("data", "sizes", "calls")
_SIZES = (KIB, 64 * KIB, MIB, 16 * MIB, 128 * MIB, 1024 * MIB)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    filters = parser.add_argument_group("filters (each takes a list with commas)")
    for option, names in (("--suites", _SUITES), ("--peers", tuple(contenders.PEERS))):
        filters.add_argument(
            option, type=list_of(one_of(names)), default=names, help=", ".join(names)
        )
    filters.add_argument("--sizes", type=list_of(parse_size), default=_SIZES, help="such as 1K,16M")
    filters.add_argument(
        "--files",
        type=list_of(Path),
        default=[],
        help="in place of the built-in data: .npy, .safetensors or raw",
    )
    filters.add_argument(
        "--max-errors",
        type=list_of(float),
        default=[1e-4],
        help="for files and pretrained weights",
    )
    add_raw_options(parser)
    parser.add_argument(
        "--pretrained",
        action="store_true",
        help=f"in place of the built-in data, download {' and '.join(data.PRETRAINED)} (400 MB)",
    )
    parser.add_argument(
        "--data-size",
        type=parse_size,
        default=64 * MIB,
        metavar="SIZE",
        help="of each array (default: 64M)",
    )
    parser.add_argument(
        "--effort", type=at_least(1), default=1, metavar="N", help="take N times as many samples"
    )
    parser.add_argument("--markdown", action="store_true", help="print the tables as Markdown")


def run(arguments: argparse.Namespace) -> int:
    """Fails when Plait gives a wrong result, but not when a target is missed."""
    findings = report.Findings()
    peers = []
    for package in arguments.peers:
        try:
            peers += contenders.PEERS[package](importlib.import_module(package))
            findings.versions[package] = importlib.metadata.version(package)
        except ImportError as error:
            findings.left_out[package] = f"{error}; pip install 'plait[bench]' brings it"
    suites = Suites(findings, peers, arguments.effort)
    runners = {
        "data": lambda: suites.data(data.chosen(arguments, findings.left_out)),
        "sizes": lambda: suites.sizes(arguments.sizes),
        "calls": lambda: suites.calls(arguments.data_size),
    }
    for name in arguments.suites:
        print(f"Suite {name}", file=sys.stderr)
        for table in runners[name]():
            print(table.render(arguments.markdown), end="\n\n", flush=True)
    findings.verdicts = suites.verdicts()
    print_summary(findings, describe_machine(), arguments.markdown)
    return 0
