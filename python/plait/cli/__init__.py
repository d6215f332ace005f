"""The `plait` command.

Each subcommand is a module of this package with a docstring, `add_arguments(parser)` and
`run(arguments)`. Only the chosen one is imported, so none pays for another's import of torch.
"""

import argparse
import importlib
import sys
from collections.abc import Sequence

SUBCOMMANDS = {
    "bench": "measure Plait on this machine, beside the libraries it replaces",
    "build": "build the torch.distributed backend and the learner for the installed torch",
    "check": "check a learner's YAML file, and print what it resolves to",
    "compress": "compress a .npy, .safetensors or raw file within an error bound",
    "decompress": "restore a compressed file",
    "flags": "print the flags that compile and link a program with Plait",
    "info": "show what this installation holds and how it is set up",
    "inspect": "list the arrays in a compressed file",
    "plot": "draw the metrics that a learner has logged",
    "wandb": "follow a learner's log and upload it to Weights & Biases",
}

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one subcommand and returns the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    chosen = next((word for word in words if not word.startswith("-")), None)
    parser = argparse.ArgumentParser(
        prog="plait", description="Plait moves tensors between the processes of a parallel program."
    )
    subparsers = parser.add_subparsers(dest="subcommand", metavar="COMMAND", required=True)
    for name, summary in sorted(SUBCOMMANDS.items()):
        subparser = subparsers.add_parser(name, help=summary)
        if name == chosen:
            module = importlib.import_module(f"{__name__}.{name}")
            subparser.description = module.__doc__
            module.add_arguments(subparser)

    arguments = parser.parse_args(words)
    try:
        return module.run(arguments) or 0
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        print(f"plait {arguments.subcommand}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
