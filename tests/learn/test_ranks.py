"""Ranks train as one process would on all their batches, and fail together."""

import os
import sys

import numpy as np
import pytest

import plait
from plait import learn
from support.groups import fails, run_group
from support.learning import assert_same_weights, batches, config, section
from support.processes import run_program, run_ranks

CUTS = [0, 1, 1, 8]  # The second rank has no samples.


@pytest.fixture(autouse=True)
def loaded():
    learn.set_seed(0)  # Loads the library before the ranks are forked.


def share(array, comm):
    return array[CUTS[comm.rank] : CUTS[comm.rank + 1]]


@pytest.mark.parametrize("window", [1, 2])
def test_uneven_batches_count_by_their_sizes(window):
    settings = config(window=window, clip=0.5)
    data = batches(6, dtype=np.float64)

    def main(comm):
        learn.set_seed(comm.rank)
        model = learn.Model(settings, comm=comm)
        alone = learn.Model(settings)
        alone.set_weights(model.weights())
        for x, y in data:
            mine = share(x, comm), share(y, comm)
            assert model.validate(*mine) == pytest.approx(alone.validate(x, y), rel=1e-10)
            assert model.train(*mine) == pytest.approx(alone.train(x, y), rel=1e-10)
        assert_same_weights(model, alone, 1e-10)
        return model.weights()

    first, *others = run_group(3, main)
    for other in others:
        assert_same_weights(first, other)


def test_a_summed_loss_is_averaged_over_ranks():
    settings = config(loss=section("l1", reduction="sum"))
    [(x, y)] = batches(1)

    def main(comm):
        model = learn.Model(settings, comm=comm)
        expected = np.abs(model.infer(x) - y).sum() / 3
        assert model.train(share(x, comm), share(y, comm)) == pytest.approx(expected, rel=1e-5)

    run_group(3, main)


@pytest.mark.parametrize("window", [1, 2])
def test_one_ranks_bad_batch_is_refused_on_all(window):
    [(x, y)] = batches(1)

    def main(comm):
        model, untouched = (learn.Model(config(window=window), comm=comm) for _ in range(2))
        untouched.set_weights(model.weights())
        for bad, words in [
            ((x * np.nan, y), "not finite"),
            ((x, y.T), r"\[3, 8\]"),
            (("text", y), "type str"),
        ]:
            with pytest.raises((ValueError, TypeError), match=words) as caught:
                model.train(*(bad if comm.rank == 1 else (x, y)))
            assert ("on rank 1" in str(caught.value)) == (comm.rank == 0)
            assert model.train(x, y) == untouched.train(x, y)
        with pytest.raises(ValueError, match=r"\[3, 8\]"):
            model.validate(x, y.T if comm.rank else y)
        with pytest.raises(ValueError, match="empty on every rank"):
            model.train(x[:0], y[:0])
        assert_same_weights(model, untouched)

    run_group(2, main)


def test_ranks_that_differ_are_told(tmp_path):
    [(x, y)] = batches(1)

    def main(comm):
        with pytest.raises(ValueError, match="cannot read the configuration"):
            learn.Model(tmp_path / "missing.yaml" if comm.rank else config(), comm=comm)
        with pytest.raises(ValueError, match=r"^(on rank 1: )?device is 'gpu'"):
            learn.Model(config(), comm=comm, device="gpu" if comm.rank else "cpu")
        with pytest.raises(ValueError, match="different configurations"):
            learn.Model(config(clip=comm.rank), comm=comm)
        model = learn.Model(config(general={"report_frequency": comm.rank}), comm=comm)
        model.set_weights({"fc0.bias": np.full(17, comm.rank, np.float32)})
        with pytest.raises(ValueError, match="different weights"):
            model.train(x, y)
        model.set_weights({"fc0.bias": np.ones(17, np.float32)})
        model.train(x, y)
        model.learning_rate = comm.rank
        with pytest.raises(ValueError, match="different learning rates"):
            model.train(x, y)
        assert model.step_train == 1

    run_group(2, main)


def test_a_checkpoint_that_one_rank_loaded_can_still_be_loaded_on_the_other(tmp_path):
    [(x, y)] = batches(1)
    saved = learn.Model(config())
    saved.train(x, y)
    saved.save_checkpoint(tmp_path)

    def main(comm):
        model = learn.Model(config(), comm=comm)
        if comm.rank == 0:
            model.load_checkpoint(tmp_path)
        with pytest.raises(ValueError, match="must be loaded on every rank"):
            model.train(x, y)
        model.load_checkpoint(tmp_path)
        return model.train(x, y)

    assert run_group(2, main) == [pytest.approx(saved.train(x, y))] * 2


def test_a_dead_rank_is_an_error_and_the_model_can_still_be_saved(tmp_path):
    [(x, y)] = batches(1)

    def main(comm):
        model = learn.Model(config(), comm=comm)
        model.train(x, y)
        before = model.weights()
        comm.barrier()
        if comm.rank == 1:
            os._exit(0)
        with fails("peer_lost"):
            model.train(x, y)
        model.save_checkpoint(tmp_path)
        return before

    before, _ = run_group(2, main, lost=[1])
    resumed = learn.Model(config())
    resumed.load_checkpoint(tmp_path)
    assert_same_weights(resumed, before)


def test_ranks_share_the_cores_of_a_host():
    def main(_):
        del os.environ["OMP_NUM_THREADS"]
        with plait.Communicator() as comm:
            del os.environ["LOCAL_WORLD_SIZE"]
            learn.Model(config(), comm=comm)
            return learn.threads()

    assert run_ranks(2, main) == [max(len(os.sched_getaffinity(0)) // 2, 1)] * 2


FORKING = """
import os, numpy as np
from plait import learn

model = learn.Model({"model": {"type": "mlp", "parameters": {"layer_sizes": [512, 512]}}})
x = np.ones((512, 512), np.float32)
expected = model.infer(x)
if os.fork() == 0:
    os._exit(0 if np.array_equal(model.infer(x), expected) else 1)
assert os.wait()[1] == 0
assert learn.threads() == 2
"""


def test_a_forked_child_does_not_wait_for_its_parents_threads():
    run_program([sys.executable, "-c", FORKING], env={"PLAIT_THREADS": "2"})
