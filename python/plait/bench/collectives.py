"""Times Plait's collectives beside Gloo, MPI and oneCCL, and holds the ratios to their targets.

All suites together take about five minutes. For one quick answer, filter:
plait bench collectives --suites allreduce --sizes 8,64K --peers openmpi
"""

import argparse
import importlib
import json
import re
import sys
import time
from dataclasses import fields
from pathlib import Path

from plait.bench import installation, report
from plait.bench.cases import COLLECTIVES, Request, parse_size
from plait.bench.command import at_least, describe_machine, list_of, one_of, print_summary
from plait.bench.peers import PEERS
from plait.bench.suites import GLOO, SUITES, TUNINGS, UNLIMITED, Suites


def add_arguments(parser: argparse.ArgumentParser) -> None:
    filters = parser.add_argument_group("filters (each takes a list with commas)")
    for option, names in (
        ("--suites", list(SUITES)),
        ("--collectives", COLLECTIVES),
        ("--peers", [GLOO, *PEERS]),
        ("--tunings", TUNINGS),
    ):
        filters.add_argument(option, type=list_of(one_of(names)), default=[], help=", ".join(names))
    filters.add_argument(
        "--sizes",
        type=list_of(parse_size),
        default=[],
        help="bytes of a rank's largest tensor, such as 508,64K,16M",
    )
    filters.add_argument(
        "--ranks", type=list_of(at_least(2)), default=[], help="in place of each suite's own"
    )
    filters.add_argument(
        "--links",
        type=list_of(_link),
        default=[],
        help=f"between hosts, such as 10gbit,{UNLIMITED}",
    )
    parser.add_argument(
        "--effort", type=at_least(1), default=1, metavar="N", help="take N times as many samples"
    )
    parser.add_argument(
        "--install-peers",
        action="store_true",
        help="first install the missing peers with pip, into the user's cache (about 1 GB)",
    )
    parser.add_argument("--details", action="store_true", help="print every time and best peer")
    parser.add_argument("--markdown", action="store_true", help="print the tables as Markdown")
    parser.add_argument("--json", type=_new_file, metavar="FILE", help="save the results")
    parser.add_argument(
        "--plot", type=_new_file, metavar="FILE", help="draw them (.png, .svg, .pdf)"
    )


def run(arguments: argparse.Namespace) -> int:
    """Fails when a measurement fails or gives a wrong result, but not when a target is missed."""
    # Before the long part, because matplotlib may be missing.
    plot = importlib.import_module("plait.bench.plot") if arguments.plot else None
    request = Request(**{field.name: getattr(arguments, field.name) for field in fields(Request)})
    findings = report.Findings()
    suites = Suites(request, findings)
    if arguments.install_peers:
        for peer in PEERS.values():
            if request.wants_peer(peer.name):
                with suites.attempt(f"installing {peer.title}"):
                    installation.install(peer)

    # A training step is no collective, so a filter on those passes it over.
    default_suites = [name for name in SUITES if name != "ddp" or not request.collectives]
    for name in arguments.suites or default_suites:
        _run_suite(name, suites, arguments)

    machine = describe_machine()
    print_summary(findings, machine, arguments.markdown)
    if arguments.json:
        arguments.json.write_text(json.dumps(report.as_json(findings, machine), indent=1) + "\n")
    if plot:
        plot.draw(findings.comparisons, arguments.plot)
    return 1 if findings.failures else 0


def _run_suite(name: str, suites: Suites, arguments: argparse.Namespace) -> None:
    print(f"Suite {name}", file=sys.stderr)
    findings, start = suites.findings, time.monotonic()
    settings_before, tables_before = len(findings.comparisons), len(findings.tables)
    with suites.attempt(f"suite {name}"):
        SUITES[name](suites)
    print(f"Suite {name} took {time.monotonic() - start:.0f} s".ljust(40), file=sys.stderr)
    for setting, comparisons in list(findings.comparisons.items())[settings_before:]:
        findings.tables += report.comparison_tables(setting, comparisons, arguments.details)
    for table in findings.tables[tables_before:]:
        print(table.render(arguments.markdown), end="\n\n", flush=True)


def _link(text: str) -> str:
    if text != UNLIMITED and not re.fullmatch(r"[1-9]\d*[mg]bit", text):
        raise ValueError(f"{text!r} is neither {UNLIMITED} nor a rate such as 100mbit or 1gbit")
    return text


def _new_file(text: str) -> Path:
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file in a folder that exists")
    return path
