import importlib.metadata
import subprocess
import sys

import pytest

from plait.cli import SUBCOMMANDS, main


def test_info_shows_the_build_and_the_settings(capsys, monkeypatch):
    monkeypatch.setenv("PLAIT_TIMEOUT", "12")
    assert main(["info"]) == 0
    facts = dict(line.split("  ", 1) for line in capsys.readouterr().out.splitlines())
    assert facts["version"].strip() == importlib.metadata.version("plait")
    assert facts["timeout"].strip() == "12 s"


def test_an_error_is_one_line(capsys, monkeypatch):
    monkeypatch.setenv("PLAIT_TIMEOUT", "soon")
    assert main(["info"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("plait info: PLAIT_TIMEOUT")


@pytest.mark.parametrize("words", [[], ["inf"], ["flags"], ["flags", "rust"]])
def test_a_bad_command_line_gets_the_usage(capsys, words):
    with pytest.raises(SystemExit, match="2"):
        main(words)
    assert "usage: plait" in capsys.readouterr().err


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_help_does_not_import_torch(name):
    command = [sys.executable, "-X", "importtime", "-m", "plait", name, "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert f"usage: plait {name}" in result.stdout
    assert "plait.cli" in imported
    assert "torch" not in imported
