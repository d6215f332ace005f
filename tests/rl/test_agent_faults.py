"""Bad input is refused and stores nothing; ranks stay in step; checkpoints resume exactly."""

import contextlib
import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch

from plait import learn
from plait.cli import main
from support.agents import ALGORITHMS, agent_config, play
from support.groups import run_group
from support.learning import assert_same_weights, section
from support.networks import save

STEP = {"state": np.ones(3), "action": np.zeros(2), "reward": 1.0, "next_state": np.ones(3)}


def new_agent(settings, seed=9, comm=None):
    learn.set_seed(seed)
    return learn.Agent(settings, comm=comm)


def elaborate(algorithm, **buffer):
    """With everything that has a state of its own."""
    optimizer = section("adam") | {"general": {"grad_accumulation_steps": 2}}
    if algorithm == "ppo":
        algo = {"normalize_states": True, "normalize_returns": True, "batch_size": 10}
        return agent_config("ppo", algo=algo, buffer={"size": 24} | buffer, optimizer=optimizer)
    actors = {
        "ddpg": {"type": "parameter_noise_ou", "dt": 0.1},
        "td3": {"type": "space_noise_ou", "dt": 0.1},
    }
    return agent_config(
        algorithm,
        algo={"normalize_states": True, "normalize_rewards": True, "nstep": 3},
        actor=actors.get(algorithm),
        buffer={"type": "prioritized", "max_size": 50, "beta_steps": 30} | buffer,
        optimizer=optimizer,
        critic_model=section("criticmlp", layer_sizes=[5, 16, 1], dropout=0.1),
        critic_lr_scheduler=section("linear", total_iters=50),
    )


def assert_go_on_alike(first, second, seed=1, environments=2):
    losses = [play(agent, 30, seed, environments, train=True)[1] for agent in (first, second)]
    assert losses[0] and losses[0] == losses[1]
    assert_same_weights(first, second)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_refused_call_leaves_no_trace(algorithm):
    agent, untouched = (new_agent(elaborate(algorithm)) for _ in range(2))
    for _ in range(2):
        for change, words in [
            ({"state": np.ones(4), "next_state": np.ones(4)}, "4]"),
            ({"next_state": np.ones(2)}, "next state has the shape [2]"),
            ({"action": np.ones(3)}, "action has the shape [3]"),
            ({"reward": np.nan}, "reward holds nan"),
            ({"reward": 1e300}, "fit float32"),
            ({"state": np.array([1, np.inf, 1])}, "state holds inf"),
            ({"reward": np.ones(2)}, "shape"),
            ({"terminated": 0.5}, "must be 0 or 1"),
            ({"next_state": None, "truncated": True}, "next state is missing"),
        ]:
            with pytest.raises(ValueError, match=re.escape(words)):
                agent.store(**STEP | change)
        for state in (np.ones(6), np.ones((3, 2)), np.full(3, np.nan)):
            with pytest.raises(ValueError, match=r"shape|nan"):
                agent.predict(state, explore=True)
        assert not agent.is_ready()
        with pytest.raises(ValueError, match="ask is_ready first"):
            agent.train_step()
        for each in (agent, untouched):
            each.store(**STEP)
    assert_go_on_alike(agent, untouched, environments=1)


@pytest.mark.parametrize("algorithm", ["td3", "ppo"])
def test_the_number_of_environments_stays(algorithm):
    agent = new_agent(agent_config(algorithm, buffer={"n_envs": 2}))
    with pytest.raises(ValueError, match="n_envs is 2"):
        agent.store(**STEP)
    play(agent, 1, environments=2)
    with pytest.raises(ValueError, match="the buffer has 2"):
        agent.store(**STEP)
    with pytest.raises(ValueError, match=r"\[3, 3\].*\[2, 3\]"):
        play(agent, 1, environments=3)


def test_training_goes_on_after_a_batch_that_was_refused(tmp_path):
    agent, resumed = (new_agent(agent_config("td3", buffer={"max_size": 200})) for _ in range(2))
    play(agent, 199)
    agent.store(**STEP | {"reward": 1e25})

    def train(each):
        for _ in range(100):
            with contextlib.suppress(ValueError):
                each.train_step()

    train(agent)
    assert 60 < agent.step_train < 100
    agent.save_checkpoint(tmp_path)
    resumed.load_checkpoint(tmp_path)
    train(agent)
    train(resumed)
    assert_same_weights(agent, resumed)


class WiderInTraining(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(3, 40)

    def forward(self, state):
        values = self.layer(state)
        mean = values if self.training else values[:, :2]
        return mean, mean, values[:, -1]


def test_a_policy_whose_actions_change_their_size_is_refused(tmp_path):
    file = str(tmp_path / "network.pt")
    save(WiderInTraining(), "torchscript", file)
    agent = new_agent(agent_config("ppo", actor_critic_model=section("torchscript", filename=file)))
    with pytest.raises(ValueError, match="40 components, but those stored have 2"):
        play(agent, 49, train=True)


def test_a_discrete_action_must_exist():
    agent = new_agent(agent_config("ppo", actor={"type": "categorical_ac"}))
    assert agent.predict(np.ones((5, 3))).dtype == np.int64
    for action in (2, -1, 0.5):
        with pytest.raises(ValueError, match="whole number from 0 to 1"):
            agent.store(np.ones(3), action, 1)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (agent_config("td3", buffer={"max_size": 1e13}), "at least 380000.0 GB"),
        (agent_config("ppo", buffer={"size": 1e13}), "at least 490000.0 GB"),
        (
            agent_config("sac", actor={"a_low": [0, 0, 0]}),
            "3 values, but the policy gives actions of 2",
        ),
        (agent_config("sac", actor={"a_low": 1}), "a_high must be above a_low"),
        (agent_config("sac", policy_model=section("mlp", layer_sizes=[3, 2])), "use sacmlp"),
        (
            agent_config("td3", critic_model=section("criticmlp", layer_sizes=[4, 1])),
            "takes 4 values",
        ),
        (agent_config("td3", buffer={"min_size": 2000}), "must not be above max_size"),
        (agent_config("ppo") | {"algorithm": section("poo")}, "did you mean 'ppo'"),
        ({"model": section("mlp", layer_sizes=[1, 1])}, "of a model, and not of an agent"),
    ],
)
def test_a_bad_configuration_is_refused_at_creation(settings, words):
    with pytest.raises(ValueError, match=re.escape(words)):
        learn.Agent(settings)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_plait_check_prints_a_configuration_that_means_the_same(algorithm, tmp_path, capsys):
    file = tmp_path / "agent.yaml"
    file.write_text(json.dumps(elaborate(algorithm)))
    assert main(["check", str(file)]) == 0
    file.write_text(capsys.readouterr().out)
    assert_go_on_alike(new_agent(file), new_agent(elaborate(algorithm)))


@pytest.mark.parametrize("steps", [0, 5, 13, 22, 41])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_run_resumes_bit_for_bit(algorithm, steps, tmp_path):
    agent, resumed = new_agent(elaborate(algorithm)), new_agent(elaborate(algorithm), seed=10)
    if steps:
        play(agent, steps, environments=2, train=True)
    play(resumed, 30, seed=3, train=True)
    agent.save_checkpoint(tmp_path)
    resumed.load_checkpoint(tmp_path)
    assert resumed.step_train == agent.step_train
    assert_go_on_alike(agent, resumed)


def test_ppo_resumes_between_the_minibatches_of_a_rollout(tmp_path):
    agent, resumed = new_agent(elaborate("ppo")), new_agent(elaborate("ppo"), seed=10)
    play(agent, 13, environments=2)
    agent.train_step()
    agent.save_checkpoint(tmp_path)
    resumed.load_checkpoint(tmp_path)
    assert_go_on_alike(agent, resumed)


@pytest.mark.parametrize(("size", "kept"), [(20, 10), (500, 25)])
def test_a_buffer_of_another_size_keeps_the_newest_steps(size, kept, tmp_path):
    agent = new_agent(agent_config("td3", buffer={"max_size": 50}))
    (_, _, rewards, *_), _ = play(agent, 41, environments=2)
    agent.save_checkpoint(tmp_path)
    buffer = {"type": "prioritized", "max_size": size}
    resized = new_agent(agent_config("td3", algo={"batch_size": 200}, buffer=buffer))
    resized.load_checkpoint(tmp_path)
    resized.train_step()
    assert set(resized.last_batch()["rewards"]) == set(rewards[-kept:].ravel())


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_load_model_takes_only_the_networks(algorithm, tmp_path):
    agent, other = new_agent(elaborate(algorithm)), new_agent(elaborate(algorithm), seed=10)
    (states, actions, *_), _ = play(agent, 30, environments=2, train=True)
    agent.save_checkpoint(tmp_path)
    other.load_model(tmp_path)
    assert (other.step_train, other.is_ready()) == (0, False)
    np.testing.assert_array_equal(other.predict(states[0]), agent.predict(states[0]))
    np.testing.assert_array_equal(
        *(each.evaluate(states[0], actions[0]) for each in (other, agent))
    )
    weights = other.weights()
    for name, values in weights.items():
        np.testing.assert_array_equal(values, weights[name.replace("_target", "")])
    if algorithm == "td3":
        alone = learn.load(tmp_path / "policy")(torch.from_numpy(states[0]))
        np.testing.assert_allclose(alone.detach().clamp(-1, 1), agent.predict(states[0]), atol=1e-5)


def test_a_checkpoint_that_does_not_fit_changes_nothing(tmp_path):
    saved = new_agent(elaborate("td3"))
    play(saved, 20, environments=2, train=True)
    saved.save_checkpoint(tmp_path)
    for settings, words in [
        (elaborate("ddpg"), "another algorithm"),
        (
            elaborate("td3") | {"critic_model": section("criticmlp", layer_sizes=[5, 8, 1])},
            "critic_0",
        ),
        (agent_config("td3"), "does not set normalize_states"),
    ]:
        agent, untouched = new_agent(settings), new_agent(settings)
        with pytest.raises(ValueError, match=words):
            agent.load_checkpoint(tmp_path)
        assert_go_on_alike(agent, untouched)


@pytest.mark.parametrize("load", ["load_checkpoint", "load_model"])
@pytest.mark.parametrize("what", ["states", "rewards"])
def test_networks_trained_on_raw_values_are_not_given_normalised_ones(what, load, tmp_path):
    saved = new_agent(agent_config("td3"))
    play(saved, 20, train=True)
    saved.save_checkpoint(tmp_path)
    agent = new_agent(agent_config("td3", algo={f"normalize_{what}": True}))
    with pytest.raises(ValueError, match=f"trained on raw {what}"):
        getattr(agent, load)(tmp_path)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_ranks_with_different_environments_stay_equal_and_resume(algorithm, tmp_path):
    def main(comm):
        environments = 1 + 2 * comm.rank
        settings = elaborate(algorithm, n_envs=environments)
        agent, resumed = (new_agent(settings, comm.rank + seed, comm) for seed in (0, 5))
        play(agent, 15, comm.rank, environments)
        assert not agent.is_ready()
        with pytest.raises(ValueError, match="ask is_ready first"):
            agent.train_step()
        _, losses = play(agent, 70, comm.rank, environments, train=True)
        agent.save_checkpoint(tmp_path)
        comm.barrier()
        resumed.load_checkpoint(tmp_path)
        assert_go_on_alike(agent, resumed, comm.rank, environments)
        return losses, agent.weights()

    learn.set_seed(0)
    (losses, weights), (other_losses, other_weights) = run_group(2, main)
    assert losses == other_losses
    assert_same_weights(weights, other_weights)


def test_normalisers_count_each_ranks_samples_once():
    linear = section("mlp", layer_sizes=[3, 2])
    settings = agent_config(
        "ddpg",
        algo={"normalize_states": True},
        actor={"a_low": -99, "a_high": 99},
        optimizer=section("sgd", learning_rate=0),
        policy_model=linear,
    )

    def main(comm):
        agent = new_agent(settings, comm=comm)
        agent.set_weights({"policy/fc0.weight": np.eye(2, 3), "policy/fc0.bias": np.zeros(2)})
        (states, *_), _ = play(agent, 100, comm.rank, 1 + comm.rank, train=True)
        return states.reshape(-1, 3), agent.predict(np.full(3, 10.0))

    learn.set_seed(0)
    states, results = zip(*run_group(2, main), strict=True)
    states = np.concatenate(states)
    for result in results:
        np.testing.assert_allclose(
            result, ((10 - states.mean(0)) / states.std(0, ddof=1))[:2], 1e-5
        )


def test_a_rank_keeps_its_replay_buffer_when_it_saved_alone(tmp_path, capfd):
    def main(comm):
        agent, resumed = (new_agent(agent_config("sac"), comm=comm) for _ in range(2))
        play(agent, 30, comm.rank, train=True)
        if comm.rank == 0:
            agent.save_checkpoint(tmp_path)
        comm.barrier()
        resumed.load_checkpoint(tmp_path)
        assert_same_weights(agent, resumed)
        assert not resumed.is_ready()
        if comm.rank == 1:
            play(resumed, 20)
        assert resumed.is_ready()

    learn.set_seed(0)
    run_group(2, main)
    assert "the replay buffer of each rank that has no file" in capfd.readouterr().err


def test_a_rank_that_missed_a_save_keeps_its_earlier_buffer(tmp_path):
    def main(comm):
        agent, resumed = (new_agent(agent_config("sac"), comm=comm) for _ in range(2))
        (_, _, rewards, *_), _ = play(agent, 30, comm.rank, train=True)
        agent.save_checkpoint(tmp_path)
        agent.train_step()
        if comm.rank == 0:
            agent.save_checkpoint(tmp_path)
        comm.barrier()
        resumed.load_checkpoint(tmp_path)
        assert_same_weights(agent, resumed)
        resumed.train_step()
        assert set(resumed.last_batch()["rewards"]) <= set(rewards.ravel())

    learn.set_seed(0)
    run_group(2, main)


@pytest.mark.parametrize("algorithm", ["sac", "ppo"])
def test_a_checkpoint_of_version_1_resumes(algorithm):
    # Each was saved after these very steps.
    agent, resumed = new_agent(elaborate(algorithm)), new_agent(elaborate(algorithm), seed=10)
    play(agent, 15, environments=2, train=True)
    resumed.load_checkpoint(Path(__file__).with_name("golden") / f"{algorithm}-1")
    expected, found = (play(each, 14, 1, 2, train=True)[1] for each in (agent, resumed))
    assert expected
    np.testing.assert_allclose(found, expected, 1e-3, 1e-4)
