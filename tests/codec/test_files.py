"""plait compress, decompress and inspect, and plait.save and plait.load."""

import io
import json
import math
import os
import pty
import random
import signal
import subprocess
import sys
import termios
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import plait
from plait.cli import main
from plait.files import archive

FIELD = np.random.default_rng(0).normal(size=(9, 30, 70)).cumsum(2)


@pytest.fixture(autouse=True)
def small_pieces_in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(archive, "PIECE_BYTES", 10_000)


def round_trip(name, *options):
    assert main(["compress", name, *options]) == 0
    assert main(["decompress", f"{name}.plait", f"new-{name}"]) == 0
    return Path(f"new-{name}")


@pytest.fixture
def refuses(capsys):
    def check(words, *command):
        before = {path: path.read_bytes() for path in Path().iterdir()}
        assert main(command) == 1
        assert words in capsys.readouterr().err
        assert {path: path.read_bytes() for path in Path().iterdir()} == before

    return check


@pytest.mark.parametrize("dtype", ["<f2", ">f4", "<f4", ">f8"])
@pytest.mark.parametrize("order", "CF")
def test_npy_keeps_its_layout_and_the_bound(dtype, order):
    x = FIELD.astype(dtype, order=order)
    np.save("x.npy", x)
    y = np.load(round_trip("x.npy", "--rel-error", "1e-3"))
    assert (y.dtype, y.strides) == (x.dtype, x.strides)
    error, bound = np.abs(y.astype(float) - x).max(), 1e-3 * np.ptp(x.astype(float))
    assert bound / 4 < error <= bound
    assert Path("x.npy.plait").stat().st_size < 0.8 * x.nbytes
    assert np.array_equal(plait.load("x.npy.plait"), y)


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
@pytest.mark.parametrize(
    "x",
    [
        np.array(1.5, ">f8"),
        np.empty((3, 0)),
        np.arange(9000, dtype=">i8"),
        (FIELD[0] * 1j).astype(">c16"),
        np.array(["a", "bé"], ">U2"),
        np.arange(4).astype(">M8[s]"),
        np.ones(3000, [("時", ">f4"), ("b", "u1", 3)]),
    ],
)
def test_lossless_gives_the_same_file(x):
    np.save("x.npy", x)
    assert round_trip("x.npy", "--lossless").read_bytes() == Path("x.npy").read_bytes()
    assert np.array_equal(plait.load("x.npy.plait"), x)


def test_raw_arrays(refuses):
    FIELD.astype(">f4").tofile("x.bin")
    refuses("give --dtype", "compress", "x.bin", "--lossless")
    refuses("is cut short", "compress", "x.bin", "--lossless", "--dtype=f4", "--shape=10,30,70")
    refuses("no whole number", "compress", "x.bin", "--lossless", "--dtype=V11")
    restored = round_trip("x.bin", "--max-error=0.01", "--dtype=>f4", "--shape=9,30,70")
    assert np.abs(np.fromfile(restored, ">f4") - FIELD.astype("f4").ravel()).max() <= 0.01


def test_safetensors_keeps_metadata_and_integers(capsys):
    weights = {"w": torch.tensor(FIELD).bfloat16(), "v": torch.tensor(FIELD).float()}
    exact = {"ids": torch.arange(5000), "on": torch.tensor(True), "none": torch.empty(0, 2)}
    safetensors.torch.save_file(weights | exact, "m.safetensors", {"author": "é"})
    restored = round_trip("m.safetensors", "--max-error", "0.1")
    with safetensors.safe_open(restored, "pt") as file:
        assert file.metadata() == {"author": "é"}
    for tensors in (
        safetensors.torch.load_file(restored),
        plait.load("m.safetensors.plait", "cpu"),
    ):
        torch.testing.assert_close({k: tensors[k] for k in weights}, weights, rtol=0, atol=0.1)
        torch.testing.assert_close({k: tensors[k] for k in exact}, exact, rtol=0, atol=0)
    capsys.readouterr()
    assert main(["inspect", "m.safetensors.plait"]) == 0
    rows = {line.split()[0]: line.split()[1:] for line in capsys.readouterr().out.splitlines()}
    assert rows["ids"][:4] == ["int64", "(5000,)", "lossless", "40,000"]
    assert rows["w"][:5] == ["bfloat16", "(9,", "30,", "70)", "0.1"]


def test_a_bare_stream_becomes_npy(capsys):
    blob = plait.compress(FIELD, 0.5)
    blob.tofile("x.npy.plait")
    assert main(["decompress", "x.npy.plait"]) == main(["inspect", "x.npy.plait"]) == 0
    assert np.array_equal(np.load("x.npy"), plait.decompress(blob))
    assert "(9, 30, 70)" in capsys.readouterr().out


def test_nothing_is_overwritten_unless_forced(refuses):
    np.save("x.npy", FIELD)
    assert main(["compress", "x.npy", "--max-error=1"]) == 0
    refuses("--force", "compress", "x.npy", "--lossless")
    refuses("--force", "decompress", "x.npy.plait")
    os.symlink("x.npy", "link")
    refuses("the input itself", "compress", "x.npy", "link", "--lossless", "--force")
    refuses("not a regular file", "compress", "x.npy", ".", "--lossless", "--force")
    refuses("does not exist", "compress", "x.npy", "no/x", "--lossless")
    os.chmod("x.npy.plait", 0o600)
    assert main(["compress", "x.npy", "--lossless", "--force"]) == 0
    assert np.array_equal(plait.load("x.npy.plait"), FIELD)
    assert os.stat("x.npy.plait").st_mode & 0o777 == 0o600


def test_unfit_inputs_are_named(refuses):
    np.save("ints.npy", np.arange(3))
    np.save("objects.npy", np.array([None]))
    np.savez("many.npz", FIELD)
    whole = Path("ints.npy").read_bytes()
    tensors = safetensors.torch.save({"w": torch.ones(9)})
    for name, content, words in [
        ("ints.npy", whole, "holds int64"),
        ("cut.npy", whole[:-1], "is cut short"),
        ("head.npy", whole[:30], "header of head.npy"),
        ("twice.npy", whole * 2, "more after its data"),
        ("cut.safetensors", tensors[:-1], "is cut short"),
        ("head.safetensors", tensors[:20], "header of head.safetensors"),
        ("odd.safetensors", tensors.replace(b"[9]", b"[8]"), "offsets of w"),
        ("empty", b"", "neither"),
    ]:
        Path(name).write_bytes(content)
        refuses(words, "compress", name, "--max-error=1")
    refuses("dtype object", "compress", "objects.npy", "--lossless")
    refuses("plait.save", "compress", "many.npz", "--lossless")
    refuses("rel_error is nan", "compress", "ints.npy", "--rel-error=nan")
    refuses("its own dtype", "compress", "ints.npy", "--lossless", "--dtype=f4")
    refuses("No such file", "compress", "missing", "--lossless")
    refuses("not written by plait", "inspect", "many.npz")
    refuses("not written by plait", "decompress", "empty", "out")


def test_a_damaged_archive_is_refused_or_gives_the_same_values():
    plait.save({"x": FIELD[:2]}, "good", 0.5)
    good, expected = Path("good").read_bytes(), plait.load("good")
    generator, refused = random.Random(0), 0
    for place in [*generator.sample(range(len(good)), 200), *range(len(good) - 400, len(good))]:
        damaged = bytearray(good)
        damaged[place] ^= 1 << generator.randrange(8)
        for content in (damaged, good[:place]):
            Path("bad").write_bytes(content)
            try:
                np.testing.assert_equal(plait.load("bad"), expected)
            except plait.Error as error:
                refused += error.code == "corrupt_data"
    assert refused > 900


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda manifest: manifest.update(version=2), "format version 2"),
        (lambda manifest: manifest["arrays"][0].update(shape=[1 << 50]), "absurd"),
        (lambda manifest: manifest["arrays"][0].update(pieces=1), "missing"),
        (lambda manifest: manifest["arrays"][0].update(dtype="int64"), "does not fit"),
        (lambda manifest: manifest["arrays"].clear() or manifest.pop("tree"), "damaged"),
    ],
)
def test_a_forged_manifest_is_refused(change, words, refuses):
    np.save("x.npy", FIELD)
    assert main(["compress", "x.npy", "--lossless"]) == 0
    with zipfile.ZipFile("x.npy.plait") as good, zipfile.ZipFile("bad.plait", "w") as bad:
        manifest = json.loads(good.read("plait.json"))
        change(manifest)
        for name in good.namelist():
            bad.writestr(name, json.dumps(manifest) if name == "plait.json" else good.read(name))
    refuses(words, "decompress", "bad.plait")


def test_memory_does_not_grow_with_the_file(monkeypatch):
    monkeypatch.setattr(archive, "PIECE_BYTES", 1 << 18)
    np.save("x.npy", np.resize(FIELD, (2, 1 << 20)))
    main(["inspect", "x.npy"])  # For its imports.
    tracemalloc.start()
    round_trip("x.npy", "--rel-error=1e-4")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Path("x.npy").stat().st_size / 4


def test_a_terminal_shows_progress():
    np.save("x.npy", FIELD)
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [sys.executable, "-m", "plait", "compress", "x.npy", "--lossless"]
    subprocess.run(command, stderr=terminal, check=True)
    with io.FileIO(screen) as shown, io.FileIO(terminal):
        assert b"0%|" in shown.read(1000)


def test_a_checkpoint_resumes_training():
    def build():
        model = torch.nn.Sequential(torch.nn.Linear(60, 70), torch.nn.BatchNorm1d(70))
        return model, torch.optim.Adam(model.parameters())

    model, optimizer = build()
    model(torch.randn(8, 60)).square().sum().backward()
    optimizer.step()
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
    plait.save(state, "exact")
    loaded = plait.load("exact")
    assert loaded["optimizer"]["param_groups"] == state["optimizer"]["param_groups"]
    torch.testing.assert_close(
        loaded["optimizer"]["state"], state["optimizer"]["state"], rtol=0, atol=0
    )
    torch.testing.assert_close(loaded["model"], dict(state["model"]), rtol=0, atol=0)

    plait.save(state, "lossy", 0.003)
    loaded = plait.load("lossy")
    torch.testing.assert_close(loaded["model"], dict(state["model"]), rtol=0, atol=0.003)
    assert loaded["optimizer"]["state"][0]["step"] == 1
    assert os.path.getsize("lossy") < os.path.getsize("exact") / 2
    for part, name in zip(build(), loaded, strict=True):
        part.load_state_dict(loaded[name])


def test_plain_values_keep_their_types():
    state = {1: [None, True, 2**70, -math.inf, "é"], (2, "a"): (np.float32(0.1), np.array(3), {})}
    plait.save(state, "state", 1)
    assert repr(plait.load("state")) == repr(state)


def test_a_failed_save_keeps_the_old_file(refuses):
    plait.save({"x": 1}, "state")
    with pytest.raises(TypeError, match="a/0 has the type set"):
        plait.save({"a": [set()]}, "state")
    with pytest.raises(TypeError, match="dtype object"):
        plait.save([FIELD, np.array([None])], "state")
    assert plait.load("state") == {"x": 1}
    assert os.listdir() == ["state"]
    refuses("plait.load", "decompress", "state", "out")


def test_a_state_dict_keeps_the_versions_of_its_modules():
    state = torch.nn.Sequential(torch.nn.BatchNorm1d(2)).state_dict()
    plait.save({"model": state}, "versions.plait")
    assert plait.load("versions.plait")["model"]._metadata == state._metadata


def test_a_terminated_command_leaves_no_file(monkeypatch):
    np.save("x.npy", np.ones(9))
    monkeypatch.setattr(archive.Writer, "add", lambda *_: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit):
        main(["compress", "x.npy", "--lossless"])
    assert os.listdir() == ["x.npy"]
