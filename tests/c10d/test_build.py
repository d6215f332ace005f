"""The on-demand build. Every other test here runs on its result, so these stand in a compiler."""

import shlex
import sys
from pathlib import Path

import pytest

import plait
from plait import _torch_build
from support.processes import run_program, run_programs

BUILD = [sys.executable, "-m", "plait", "build", "backend"]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache"))
    return tmp_path / "a cache"


def use_compiler(monkeypatch, commands):
    """CXX runs these shell commands, with the output file in $out."""
    find_output = 'while [ "$1" != -o ]; do shift; done; out=$2'
    monkeypatch.setenv("CXX", shlex.join(["sh", "-c", f"{find_output}; {commands}", "cxx"]))


def use_torch(monkeypatch, folder, version):
    """A torch of this version, with the real one's headers and libraries."""
    real = _torch_build.Torch.find().package
    package = folder / version / "torch"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "version.py").write_text(f"__version__ = '{version}'\n")
    for name in ("include", "lib"):
        (package / name).symlink_to(real / name)
    monkeypatch.setenv("PYTHONPATH", str(package.parent))


def test_ranks_that_start_together_build_once_and_say_so(cache, monkeypatch):
    use_compiler(monkeypatch, 'sleep 0.5; echo built >"$out"')
    results = run_programs(3, BUILD)
    assert sum("building the backend for torch" in result.stderr for result in results) == 1
    (file,) = {Path(result.stdout.strip()) for result in results}
    assert file.is_relative_to(cache)
    assert file.read_text() == "built\n"

    assert run_program(BUILD).stderr == ""
    assert "building" in run_program([*BUILD, "--force"]).stderr


def test_each_torch_gets_a_build_of_its_own(cache, monkeypatch, tmp_path):
    use_compiler(monkeypatch, 'touch "$out"')
    files = set()
    for version in ("2.11.0+cpu", "2.11.0+cu130", "2.12.1"):
        use_torch(monkeypatch, tmp_path, version)
        files.add(run_program(BUILD).stdout)
    assert len(files) == 3


def test_an_old_torch_is_refused(cache, monkeypatch, tmp_path):
    use_torch(monkeypatch, tmp_path, "2.9.1")
    result = run_program(BUILD, check=False)
    assert result.returncode == 1
    assert "found torch 2.9.1" in result.stderr
    assert "2.11 or newer" in result.stderr


def test_a_failed_build_shows_the_compilers_words_and_leaves_no_module(cache, monkeypatch):
    use_compiler(monkeypatch, 'touch "$out"; echo "error: no such type" >&2; exit 1')
    with pytest.raises(plait.Error, match=r"(?s)build\.log.*error: no such type"):
        _torch_build.build()
    assert {file.name for file in cache.glob("*/*/*/*")} == {"build.log", "lock"}


def test_a_missing_compiler_or_cache_is_named(cache, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-c++")
    with pytest.raises(plait.Error, match=r"no-such-c\+\+; install g\+\+"):
        _torch_build.build()
    monkeypatch.setenv("XDG_CACHE_HOME", __file__)
    with pytest.raises(plait.Error, match="set XDG_CACHE_HOME"):
        _torch_build.build()
