"""./run says what is wrong before it changes anything."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def run(tmp_path):
    """Runs ./run on a system that has a shell's basic tools, and no compiler or package manager."""
    shutil.copy(ROOT / "run", tmp_path)
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "examples").mkdir()
    (tmp_path / "examples" / "digits_ddp.py").touch()
    (tmp_path / "bin").mkdir()
    for tool in ["bash", "cat", "dirname", "find", "grep", "nproc", "realpath", "sed", "sort"]:
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))

    def call(*words):
        environment = {"PATH": str(tmp_path / "bin")}
        command = [tmp_path / "run", *words]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return call


def test_without_apt_it_names_what_is_missing(run, tmp_path):
    result = run("build")
    assert result.returncode == 1
    for word in ("cmake", "libhwy-dev", "libgtest-dev", "environment.yml"):
        assert word in result.stderr
    assert not (tmp_path / ".venv").exists()


def test_the_demo_does_not_ask_for_what_only_tests_need(run):
    complaint = run("demo").stderr
    assert "libhwy-dev" in complaint
    assert "libgtest-dev" not in complaint


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ([], "Usage: ./run"),
        (["tset"], "Usage: ./run"),
        (["example"], "digits_ddp"),
        (["example", "$(false) *"], "There is no example '$(false) *'"),
        (["build", "toch"], "Choose from: library"),
    ],
)
def test_a_bad_command_line_gets_advice(run, words, advice):
    result = run(*words)
    assert result.returncode != 0
    assert advice in result.stderr
