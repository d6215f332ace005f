"""What the replay buffer hands to a training step, and the noise of exploration."""

import numpy as np
import pytest

from plait import learn
from support.agents import agent_config
from support.learning import assert_same_weights, section

FROZEN = section("sgd", learning_rate=0)


def numbered(steps, environments, **options):
    """An agent whose states hold the numbers of their step and their environment."""
    learn.set_seed(6)
    options["algo"] = {"batch_size": 4000} | options.get("algo", {})
    agent = learn.Agent(agent_config("ddpg", 2, 1, width=4, optimizer=FROZEN, **options))
    rng = np.random.default_rng(0)
    rewards, luck = rng.normal(size=(steps, environments)), rng.random((steps, environments))
    for t in range(steps):
        state = np.stack([np.full(environments, t), np.arange(environments)], 1).astype(float)
        agent.store(
            state, luck[t], rewards[t], state + np.array([0.5, 0]), luck[t] < 0.15, luck[t] > 0.9
        )
    return agent, rewards, luck


@pytest.mark.parametrize("kind", ["uniform", "prioritized"])
@pytest.mark.parametrize("suffix", ["", "_no_skip"])
@pytest.mark.parametrize("reduction", ["sum", "mean", "weighted_mean"])
@pytest.mark.parametrize("n", [1, 3])
def test_windows_stay_within_an_episode(n, reduction, suffix, kind):
    algo = {"nstep": n, "nstep_reward_reduction": reduction + suffix}
    agent, rewards, luck = numbered(50, 3, algo=algo, buffer={"type": kind, "max_size": 62})
    expected = {}
    for t, e in np.ndindex(50, 3):
        ends = [k + 1 for k, x in enumerate(luck[t : t + n, e]) if not 0.15 <= x <= 0.9]
        length = min([*ends, n])
        if t >= 30 and t + length <= 50 and (suffix or length == n):
            discounts = 0.9 ** np.arange(length)
            divisor = {"sum": 1, "mean": length, "weighted_mean": discounts.sum()}[reduction]
            last = t + length - 1
            expected[t, e] = (
                rewards[t : last + 1, e] @ discounts / divisor,
                0 if luck[last, e] < 0.15 else 0.9**length,
                last + 0.5,
                luck[t, e],
            )
    agent.train_step()
    batch = agent.last_batch()
    drawn = [tuple(state) for state in batch["states"].astype(int).tolist()]
    assert set(drawn) == set(expected)
    found = batch["rewards"], batch["discounts"], batch["next_states"][:, 0], batch["actions"][:, 0]
    np.testing.assert_allclose(np.stack(found, 1), [expected[key] for key in drawn], atol=1e-5)


def test_priorities_decide_the_draws_and_the_weights():
    buffer = {"type": "prioritized", "alpha": 0.7, "beta0": 0.2, "beta_steps": 2}
    agent, *_ = numbered(100, 1, buffer=buffer)
    agent.train_step()
    first = agent.last_batch()
    assert (first["weights"] == 1).all()
    errors = agent.evaluate(first["states"], first["actions"]) - first["targets"]
    priorities = np.zeros(100)
    priorities[first["states"][:, 0].astype(int)] = (np.abs(errors) + 1e-6) ** 0.7
    agent.store([[100.0, 0]], [0.0], [0.0], [[0.0, 0]])
    priorities = np.append(priorities, priorities.max())

    agent.train_step()
    second = agent.last_batch()
    steps = second["states"][:, 0].astype(int)
    expected = 4000 * priorities / priorities.sum()
    np.testing.assert_allclose(np.bincount(steps, minlength=101), expected, atol=2.1)
    np.testing.assert_allclose(
        second["weights"], (priorities.min() / priorities[steps]) ** 0.6, 1e-3
    )


def test_episodes_shorter_than_a_window_are_not_waited_for():
    agent = learn.Agent(agent_config("ddpg", algo={"nstep": 3}))
    for step in range(50):
        agent.store(np.ones(3), np.ones(2), 1, np.ones(3), step % 2 == 1)
    assert not agent.is_ready()
    with pytest.raises(ValueError, match="_no_skip"):
        agent.train_step()


def noise_of(actor, calls=1, rows=20000):
    learn.set_seed(7)
    agent = learn.Agent(agent_config("td3", actor={"a_low": -99, "a_high": 99} | actor))
    states = np.random.default_rng(0).normal(size=(rows, 3))
    weights, plain = agent.weights(), agent.predict(states)
    noise = [agent.predict(states, explore=True) - plain for _ in range(calls)]
    assert_same_weights(agent, weights)
    return np.array(noise), plain


def test_gaussian_noise_on_actions():
    noise, _ = noise_of({})
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.3), abs=0.005)
    assert (np.abs(noise) > 0.6).mean() == pytest.approx(0.0455, abs=0.004)
    noise, plain = noise_of({"adaptive": True})
    assert noise.std() == pytest.approx(0.3 * plain.std(), rel=0.02)


def test_the_ornstein_uhlenbeck_process():
    noise, _ = noise_of({"type": "space_noise_ou", "dt": 0.25, "xi": 0.8}, calls=3)
    for shocks in (noise[0], noise[2] - 0.8 * noise[1]):
        assert shocks.std() == pytest.approx(0.15, rel=0.02)


@pytest.mark.parametrize("kind", ["parameter_noise", "parameter_noise_ou"])
def test_noise_on_parameters_is_the_same_for_a_whole_batch(kind):
    learn.set_seed(7)
    actor = {"type": kind, "a_low": -99, "a_high": 99} | (
        {"dt": 1, "xi": 1} if "ou" in kind else {}
    )
    agent = learn.Agent(
        agent_config("td3", actor=actor, policy_model=section("mlp", layer_sizes=[3, 2]))
    )
    states = np.ones((2, 3))
    noise = np.array([agent.predict(states, True) for _ in range(2000)]) - agent.predict(states)
    np.testing.assert_array_equal(noise[:, 0], noise[:, 1])
    assert noise.std() == pytest.approx(0.3 * 4**0.5, rel=0.05)


def test_a_policy_beyond_a_bound_still_explores():
    learn.set_seed(7)
    agent = learn.Agent(agent_config("ddpg"))
    agent.set_weights({"policy/fc1.bias": np.full(2, 50.0)})
    assert (agent.predict(np.ones((1000, 3)), True) < 1).mean() == pytest.approx(0.5, abs=0.05)


def test_the_process_on_parameters_restarts_with_several_environments():
    learn.set_seed(7)
    actor = {"type": "parameter_noise_ou", "dt": 1, "a_low": -99, "a_high": 99}
    agent = learn.Agent(
        agent_config("ddpg", actor=actor, policy_model=section("mlp", layer_sizes=[3, 2]))
    )
    states, ones, noise = np.ones((2, 3)), np.ones(2), []
    for _ in range(300):
        actions = agent.predict(states, True)
        noise.append(actions - agent.predict(states))
        agent.store(states, actions, ones, states, ones)
    assert np.std(noise) == pytest.approx(0.3 * 4**0.5, rel=0.15)


@pytest.mark.parametrize("kind", ["uniform", "prioritized"])
def test_no_window_crosses_a_restart(kind):
    algo = {"nstep": 3, "nstep_reward_reduction": "sum_no_skip", "batch_size": 500}
    agent = learn.Agent(agent_config("ddpg", 1, 1, algo=algo, buffer={"type": kind}))
    for t in range(24):
        agent.store([t], [0], 1, [t + 1])
        if t % 4 == 3:
            agent.end_episodes()
    agent.train_step()
    batch = agent.last_batch()
    starts = batch["states"]
    assert set(starts.ravel()) == set(range(24))
    np.testing.assert_array_equal(batch["next_states"], np.minimum(starts + 3, starts // 4 * 4 + 4))
    assert batch["discounts"].all()


def test_a_restart_truncates_a_rollout_one_step_earlier():
    states = np.random.default_rng(0).normal(size=(30, 3, 3))
    actions, ones, flags = np.zeros((3, 2)), np.ones(3), np.eye(3, dtype=bool)
    losses = []
    for restarts in (True, False):
        learn.set_seed(1)
        agent = learn.Agent(agent_config("ppo"))
        for t in range(3):
            agent.store(states[t], actions, ones, -states[t], None, flags[t])
        if restarts:
            agent.store(states[3], actions, ones, -states[3], flags[0], flags[2])
            agent.store(states[4], actions, ones, -states[4], None, flags[1])
            agent.end_episodes()
            agent.end_episodes()
        else:
            led_to = np.where(flags[2, :, None], -states[3], states[4])
            agent.store(states[3], actions, ones, led_to, flags[0], ~flags[0])
        for state in states[5:]:
            agent.store(state, actions, ones)
        losses.append([agent.train_step() for _ in range(2)])
    assert losses[0] == losses[1]
