"""Hands a log's values and configurations to a run of Weights & Biases."""

import contextlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

# By name: without the library, `import wandb` would still find the folder that its runs leave.
from wandb import Error, Run, init

from plait.metrics.log import Name, printable


class _Loader(yaml.CSafeLoader):
    """Reads `1e-3` as a number and a tab between words as a space, as Plait does."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789"
)


class Upload:
    def __init__(self, run: Run, verbose: bool) -> None:
        self.count = 0
        self._run = run
        self._verbose = verbose
        self._keys: dict[Name, str] = {}
        self._taken: set[str] = set()
        self._configurations: dict[Path, bytes] = {}

    def add(self, name: Name, step: int, value: float) -> None:
        key = self._keys.get(name) or self._define(name)
        # A run's own step may never go back, so each metric has a counter of its own.
        self._run.log({key: value, f"{key} step": step})
        self.count += 1

    def add_configurations(self, folder: Path) -> None:
        """Those that are new or have changed, each under its `identifier`."""
        for path in sorted(folder.glob("config_*.yaml")):
            text = b""
            with contextlib.suppress(OSError):
                text = path.read_bytes()
            if self._configurations.get(path) == text:
                continue
            self._configurations[path] = text
            try:
                name, settings = _parse(text)
            except (yaml.YAMLError, ValueError) as error:
                print(printable(f"plait wandb: {path} is left out: {error}"), file=sys.stderr)
                continue
            self._run.config.update({name: settings}, allow_val_change=True)  # type: ignore[no-untyped-call]
            self._tell(f"the configuration of {name!r}")

    def _define(self, name: Name) -> str:
        key = printable(f"{name.subject} {name.metric}")
        while not self._taken.isdisjoint(pair := (key, f"{key} step")):
            key += "'"
        self._taken.update(pair)
        self._keys[name] = key
        if "*" not in key:  # It would be taken for a pattern.
            self._run.define_metric(f"{key} step", hidden=True)
            self._run.define_metric(key, step_metric=f"{key} step")
        self._tell(f"the metric {key!r}")
        return key

    def _tell(self, found: str) -> None:
        if self._verbose:
            print(f"Found {found}", flush=True)


@contextlib.contextmanager
def uploading(verbose: bool, **options: Any) -> Iterator[Upload]:
    """Starts a run with these options of `wandb.init`, and finishes it."""
    try:
        with init(job_type="train", **options) as run:
            yield Upload(run, verbose)
    except Error as error:
        raise RuntimeError(f"wandb failed: {error}") from error


def _parse(text: bytes) -> tuple[str, dict[str, Any]]:
    settings = yaml.load(text.decode(errors="replace"), _Loader)
    if not isinstance(settings, dict) or "identifier" not in settings:
        raise ValueError("no `identifier` can be read from it")
    return str(settings.pop("identifier")), settings
