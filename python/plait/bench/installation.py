"""Finds or installs a peer, and links the timing program with it."""

import hashlib
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from plait import _paths
from plait.bench import launch
from plait.bench.peers import Peer

_SOURCES = _paths.BENCHMARKS / "peers"
_TIMING_LIBRARY = _paths.BENCHMARKS / "libcollective_timing.so"


class MissingError(RuntimeError):
    """Something that a measurement needs is not on this machine."""


@dataclass(frozen=True)
class Installation:
    peer: Peer
    prefix: Path

    def command(self, *words: str, variables: dict[str, str] | None = None) -> launch.Command:
        """`words` with the peer's variables; "{prefix}" in a value stands for its folder."""
        all_variables = {**self.peer.variables, **(variables or {})}
        return launch.Command(
            words, {k: v.replace("{prefix}", str(self.prefix)) for k, v in all_variables.items()}
        )

    def launcher(self) -> list[str]:
        program, *options = self.peer.launcher
        return [str(self.prefix / "bin" / program), *options]

    def timing_program(self) -> Path:
        words = [
            str(self.prefix / "bin" / "mpicxx"),
            *("-std=c++23", "-O2", str(_SOURCES / self.peer.main)),
            *(str(_TIMING_LIBRARY), f"-Wl,-rpath,{_paths.BENCHMARKS}"),
            *(word.replace("{prefix}", str(self.prefix)) for word in self.peer.libraries),
        ]
        key = hashlib.sha256(repr((words, os.stat(words[0]).st_ctime_ns)).encode())
        for source in sorted(_SOURCES.iterdir()):
            key.update(source.read_bytes())
        program = _cache() / "programs" / f"{self.peer.name}-{key.hexdigest()[:16]}"
        if not program.exists():
            program.parent.mkdir(parents=True, exist_ok=True)
            draft = program.with_suffix(f".{os.getpid()}")
            launch.run(self.command(*words, "-o", str(draft)))
            draft.replace(program)
        return program


def find(peer: Peer) -> Installation:
    if not _TIMING_LIBRARY.exists():
        raise MissingError("this Plait was built without PLAIT_BUILD_BENCHMARKS")
    if peer.packages:
        if not _stamp(peer).exists():
            raise MissingError("not installed; --install-peers installs it")
        return Installation(peer, _stamp(peer).parent)
    info = shutil.which("ompi_info")
    if info is None or not Path(info).with_name("mpicxx").exists():
        raise MissingError("ompi_info or mpicxx is not on the PATH; install libopenmpi-dev")
    return Installation(peer, Path(info).parent.parent)


def install(peer: Peer) -> None:
    """Each peer gets a folder of its own, because their files have the same names."""
    stamp = _stamp(peer)
    if peer.packages and not stamp.exists():
        print(f"Installing {' '.join(peer.packages)} into {stamp.parent}", file=sys.stderr)
        options = ["--no-deps", "--ignore-installed", "--only-binary=:all:"]
        words = [sys.executable, "-m", "pip", "install", *options, f"--prefix={stamp.parent}"]
        launch.run(launch.Command([*words, *peer.packages], {}))
        stamp.touch()


def _stamp(peer: Peer) -> Path:
    return _cache() / "peers" / peer.name / "installed"


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "plait"
