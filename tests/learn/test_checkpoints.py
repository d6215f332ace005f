"""Saved state resumes exactly, survives faults, and is refused when it is damaged."""

import contextlib
import itertools
import os
import resource
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest

import plait
from plait import learn
from support.groups import fails, run_group
from support.learning import assert_same_weights, batches, config, section
from support.processes import forked, run_ranks

GOLDEN = Path(__file__).with_name("golden")
SETTINGS = config(
    mlp={"dropout": 0.2},
    window=3,
    optimizer=section("adam", amsgrad=True),
    lr_scheduler=section("cosine_annealing", T_max=7),
)
DATA = batches(10)


def trained(steps, settings=SETTINGS, comm=None, data=DATA):
    model = learn.Model(settings, comm=comm)
    for x, y in data[:steps]:
        model.train(x, y)
    return model


def assert_resumes(model, resumed, data=DATA):
    assert (resumed.step_train, resumed.step_inference) == (model.step_train, model.step_inference)
    assert [resumed.train(x, y) for x, y in data] == [model.train(x, y) for x, y in data]
    assert_same_weights(model, resumed)


@pytest.fixture(autouse=True)
def seeded():
    learn.set_seed(4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("steps", [0, 3, 5])
def test_a_run_resumes_bit_for_bit(tmp_path, steps, dtype):
    data = batches(7, dtype=dtype)
    model = trained(steps, data=data)
    model.infer(data[0][0])
    model.learning_rate = 0.003
    model.save_checkpoint(tmp_path / "new" / "folder")
    resumed = trained(1)
    resumed.load_checkpoint(tmp_path / "new" / "folder")
    assert_resumes(model, resumed, data)


def test_ranks_resume_bit_for_bit_from_one_folder(tmp_path, capfd):
    def main(comm):
        data = batches(8, 3 + comm.rank, seed=comm.rank)
        model = trained(0, comm=comm)
        for x, y in data:
            model.train(x, y)
            model.save_checkpoint(tmp_path)
        comm.barrier()
        resumed = trained(0, comm=comm)
        resumed.load_checkpoint(tmp_path)
        assert_resumes(model, resumed, data)

    run_group(3, main)
    assert len(list(tmp_path.iterdir())) == 4
    assert "afresh" not in capfd.readouterr().err

    alone = trained(0)
    alone.load_checkpoint(tmp_path)
    assert alone.step_train == 8
    message = capfd.readouterr().err
    assert "on 3 ranks, and this one has 1" in message
    assert "window of accumulation, which had 2 batches" in message


def test_rank_0_may_save_alone(tmp_path, capfd):
    def main(comm):
        model = trained(3, comm=comm)
        if comm.rank == 0:
            model.save_checkpoint(tmp_path)
        comm.barrier()
        resumed = trained(0, comm=comm)
        resumed.load_checkpoint(tmp_path)
        assert_resumes(model, resumed)

    run_group(2, main)
    assert capfd.readouterr().err.count("only 1 of 2 ranks") == 1


def test_a_checkpoints_model_is_a_model(tmp_path):
    scaling = {"input": {"mean": 3, "std": 2}}
    model = trained(4, config(scaling=scaling))
    model.save_checkpoint(tmp_path)
    model.save_model(tmp_path / "weights.pt")
    for name in ("model.pt", "weights.pt"):
        other = learn.Model({"model": SETTINGS["model"]})
        other.load_model(tmp_path / name)
        np.testing.assert_array_equal(other.infer(DATA[0][0]), model.infer(DATA[0][0]))
    with pytest.raises(ValueError, match="another scaling"):
        learn.Model(config(scaling={"input": {"std": 2}})).load_checkpoint(tmp_path)
    (tmp_path / "weights.pt").replace(tmp_path / "model.pt")
    with pytest.raises(ValueError, match="load it with load_model"):
        model.load_checkpoint(tmp_path)


def test_a_run_with_no_scaling_does_not_resume_with_one(tmp_path):
    model = trained(1, config())
    model.save_checkpoint(tmp_path)
    scaled = learn.Model(config(scaling={"input": {"std": 2}}))
    with pytest.raises(ValueError, match="trained with no scaling"):
        scaled.load_checkpoint(tmp_path)
    scaled.load_model(tmp_path / "model.pt")
    np.testing.assert_array_equal(scaled.infer(2 * DATA[0][0]), model.infer(DATA[0][0]))


def test_other_settings_take_what_fits(tmp_path, capfd):
    model = trained(6)
    model.save_checkpoint(tmp_path)
    other = learn.Model(config(optimizer=section("sgd", momentum=0.9)))
    other.load_checkpoint(tmp_path)
    assert "Started afresh: the optimizer's moments" in capfd.readouterr().err
    assert_same_weights(other, model)
    assert other.learning_rate == 0.001


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (config((5, 18, 9, 3)), r"'fc0.weight' has the shape \[17, 5\] there, and \[18, 5\]"),
        (config((5, 17, 9)), "has 'fc2.bias'"),
        (config((5, 17, 9, 3, 3)), "lacks 'fc3.weight'"),
        (config(mlp={"activation": "tanh"}), "activation relu there, and tanh"),
    ],
)
def test_another_network_is_refused(tmp_path, settings, words):
    trained(1).save_checkpoint(tmp_path)
    model = learn.Model(settings)
    before = model.weights()
    with pytest.raises(ValueError, match=words):
        model.load_checkpoint(tmp_path)
    with pytest.raises(ValueError, match=words):
        model.load_model(tmp_path / "model.pt")
    assert_same_weights(model, before)


def test_damage_is_refused_or_harmless(tmp_path):
    model = trained(4)
    model.save_checkpoint(tmp_path)
    expected = [model.train(x, y) for x, y in DATA[:3]]
    rng, refusals = np.random.default_rng(0), 0
    for file in list(tmp_path.iterdir()):
        whole = file.read_bytes()
        damaged = [whole[:cut] for cut in (0, 5, len(whole) // 2, len(whole) - 1)]
        for place in rng.integers(len(whole), size=150):
            damaged.append(whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :])
        for contents in damaged:
            file.write_bytes(contents)
            other = trained(1)
            before = other.weights()
            try:
                other.load_checkpoint(tmp_path)
            except (plait.Error, ValueError):
                refusals += 1
                assert other.step_train == 1
                assert_same_weights(other, before)
            else:
                assert [other.train(x, y) for x, y in DATA[:3]] == expected
        file.write_bytes(whole)
    assert refusals > 250


def test_a_kill_at_any_moment_leaves_a_whole_checkpoint(tmp_path, capfd):
    (tmp_path / "notes.txt").write_text("mine")

    def save_for_ever(started):
        learn.set_seed(4)
        model = trained(0)
        for x, y in itertools.islice(itertools.cycle(DATA), 10_000):
            model.train(x, y)
            model.save_checkpoint(tmp_path)
            started.set()

    for pause in np.random.default_rng(0).uniform(0, 0.02, 12):
        started = forked.Event()
        saver = forked.Process(target=save_for_ever, args=(started,))
        saver.start()
        try:
            assert started.wait(60)
            time.sleep(pause)
        finally:
            saver.kill()
            saver.join()
        resumed = trained(0)
        resumed.load_checkpoint(tmp_path)
        learn.set_seed(4)
        assert_resumes(trained(resumed.step_train, data=DATA * 1000), resumed)
    assert "afresh" not in capfd.readouterr().err
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_another_machines_unfinished_file_goes_after_a_day(tmp_path):
    old, recent = (tmp_path / f".plait-{0:016x}-{i:016x}.unfinished" for i in range(2))
    for file, hours in ((old, 25), (recent, 1)):
        file.write_text("half")
        os.utime(file, (time.time() - 3600 * hours,) * 2)
    trained(0).save_checkpoint(tmp_path)
    assert (old.exists(), recent.exists()) == (False, True)


def test_a_failed_write_leaves_the_folder_as_it_was(tmp_path):
    def contents():
        return {file.name: file.read_bytes() for file in tmp_path.iterdir()}

    def main(_):
        model = trained(4)
        model.save_checkpoint(tmp_path)
        before = contents()
        model.train(*DATA[4])
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        for room in (0, 100, len(before["model.pt"]) - 100):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
            with fails("system", "could not write"):
                model.save_checkpoint(tmp_path)
            assert contents() == before

    run_ranks(1, main)


def test_bad_paths_are_named(tmp_path):
    model = trained(0)
    (tmp_path / "file").touch()
    with contextlib.chdir(tmp_path):
        for call, path, words in [
            (model.load_checkpoint, "absent", "cannot read absent/model.pt"),
            (model.load_model, ".", "a folder"),
            (model.save_model, ".", "no ordinary file"),
            (model.save_checkpoint, "file", "cannot save to file"),
            (model.save_checkpoint, "", "empty"),
        ]:
            with pytest.raises((plait.Error, ValueError), match=words):
                call(path)
    assert os.listdir(tmp_path) == ["file"]


def test_a_checkpoint_of_version_1_resumes(tmp_path):
    # It was saved after four of these steps, with the seed 4.
    settings = config((5, 4, 3), mlp={"dropout": 0.2}, window=3, scaling={"output": {"std": 2}})
    model, resumed = trained(4, settings), learn.Model(settings)
    resumed.load_checkpoint(shutil.copytree(GOLDEN / "checkpoint-1", tmp_path / "copy"))
    for x, y in DATA:
        assert resumed.train(x, y) == pytest.approx(model.train(x, y), rel=1e-5)
