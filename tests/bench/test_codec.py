"""plait bench codec runs and checks its results. How fast they are is not judged here."""

import re

import numpy as np
import pytest

import plait
from plait.cli import main


def test_every_suite_reports(capsys):
    assert main(["bench", "codec", "--data-size", "256K", "--sizes", "256K"]) == 0
    output = capsys.readouterr().out
    for words in ("Transformer gradients", "Turbulence", "bfloat16", "ratio over SZ3's", "1 KiB"):
        assert words in output
    # The peers keep the bound too, so their ratios can be compared.
    shares = re.findall(r"^(?:Plait|zfp|SZ3|Blosc2).* (\d+\.\d+)$", output, re.MULTILINE)
    assert len(shares) == 4 * 6
    assert max(map(float, shares)) <= 1


@pytest.fixture
def command(tmp_path):
    np.save(tmp_path / "own.npy", np.linspace(0, 1, 1 << 16).reshape(256, 256))
    return ["bench", "codec", "--suites=data", "--peers=zfpy", f"--files={tmp_path / 'own.npy'}"]


def test_a_file_is_measured_in_its_shape(command, capsys):
    assert main([*command, "--max-errors=0.01"]) == 0
    assert "own.npy: float64 (256, 256), bound 0.01" in capsys.readouterr().out


def test_a_wrong_result_fails(command, capsys, monkeypatch):
    decompress = plait.decompress
    monkeypatch.setattr(plait, "decompress", lambda *a, **k: decompress(*a, **k) + 1)
    assert main(command) == 1
    assert "erred by" in capsys.readouterr().err
