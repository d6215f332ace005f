"""Checks the configuration of a model or an agent, and prints it with every default filled in."""

import argparse

from plait import _core


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a YAML file")


def run(arguments: argparse.Namespace) -> None:
    print(_core.resolve_configuration(lambda: arguments.config).decode(errors="replace"), end="")
