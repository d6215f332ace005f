"""Each algorithm solves small problems whose best policy is known."""

import gymnasium
import numpy as np
import pytest

from plait import learn
from support.agents import ALGORITHMS, agent_config
from support.learning import section


class Delayed(gymnasium.Env):
    """Only the first action counts, and is paid for two steps later. The best is (3, 0.5 x - 1)."""

    observation_space = gymnasium.spaces.Box(-20, 20, (3,))
    action_space = gymnasium.spaces.Box(np.float32([0, -2]), np.float32([10, 1]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.float32([0, self.np_random.uniform(-1, 1), 0])
        return self.state, {}

    def step(self, action):
        assert self.action_space.contains(action)
        if self.state[0] == 0:
            self.state[2] = -((action[0] - 3) ** 2) / 4 - (action[1] - 0.5 * self.state[1] + 1) ** 2
        self.state[0] += 1
        ends = self.state[0] == 3
        return self.state, float(self.state[2]) * ends, ends, False, {}


def solver(algorithm, states, actions, **options):
    learn.set_seed(8)
    is_ppo = algorithm == "ppo"
    options["buffer"] = {"size": 512} if is_ppo else {"max_size": 10_000, "min_size": 300}
    options["algo"] = {"batch_size": 128} | options.get("algo", {})
    options["optimizer"] = section("adam", learning_rate=0.002)
    return learn.Agent(agent_config(algorithm, states, actions, width=64, **options))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_delayed_reward_within_asymmetric_bounds(algorithm):
    actor = {"a_low": [0, -2], "a_high": [10, 1]}
    if algorithm in ("ddpg", "td3"):
        actor["sigma_explore"] = 0.7
    algo = {"target_kl_divergence": 0.02} if algorithm == "ppo" else {}
    agent = solver(algorithm, 3, 2, actor=actor, algo=algo)
    env = gymnasium.vector.SyncVectorEnv([Delayed] * 4)
    agent.learn(
        env,
        4000 if algorithm == "ppo" else 2500,
        seed=0,
        random_steps=0 if algorithm == "ppo" else 300,
    )
    states = np.float32([[0, -0.6, 0], [0, 0.6, 0]])
    np.testing.assert_allclose(agent.predict(states), [[3, -1.3], [3, -0.7]], atol=0.4)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_bounds_that_leave_out_zero(algorithm):
    algo = {"target_kl_divergence": 0.02} if algorithm == "ppo" else {}
    agent = solver(algorithm, 1, 2, actor={"a_low": [302, -9], "a_high": [304, -5]}, algo=algo)
    states, best = np.ones((4, 1)), [303.5, -8]
    for _ in range(5000):
        actions = agent.predict(states, True)
        agent.store(states, actions, -((actions - best) ** 2).sum(1), states, np.ones(4))
        if agent.is_ready():
            for _ in range(10 if algorithm == "ppo" else 1):
                agent.train_step()
            if algorithm == "ppo":
                agent.reset_rollout()
    np.testing.assert_allclose(agent.predict(states[0]), best, atol=0.4)


@pytest.mark.parametrize(("flag", "value"), [("terminated", 1), ("truncated", 2)])
@pytest.mark.parametrize("algorithm", ["td3", "ppo"])
def test_only_a_termination_ends_the_value(algorithm, flag, value):
    learn.set_seed(8)
    agent, state = learn.Agent(agent_config(algorithm, algo={"gamma": 0.5})), np.ones(3)
    for _ in range(1500):
        agent.store(state, agent.predict(state, True), 1, state, **{flag: True})
        if agent.is_ready():
            for _ in range(10 if algorithm == "ppo" else 1):
                agent.train_step()
            if algorithm == "ppo":
                agent.reset_rollout()
    assert agent.evaluate(state, agent.predict(state)) == pytest.approx(value, abs=0.1)


def test_ppo_balances_a_pole_with_discrete_actions():
    agent = solver(
        "ppo",
        4,
        2,
        actor={"type": "categorical_ac"},
        algo={"gamma": 0.98, "normalize_returns": True},
    )
    episodes = agent.learn(gymnasium.make("CartPole-v1"), 30_000, seed=0)
    # Any change of rounding gives another run, and some runs have a late slump.
    rewards = [episode.reward for episode in episodes]
    assert np.convolve(rewards, np.ones(10) / 10, "valid").max() > 230


def test_sac_swings_a_pendulum_up():
    agent = solver(
        "sac", 3, 1, actor={"a_low": -2, "a_high": 2}, algo={"gamma": 0.98, "rho": 0.98, "alpha": 1}
    )
    episodes = agent.learn(gymnasium.make("Pendulum-v1"), 8000, seed=0)
    assert [episode.length for episode in episodes] == [200] * 40
    assert np.mean([episode.reward for episode in episodes[-8:]]) > -400


@pytest.mark.parametrize("mode", list(gymnasium.vector.AutoresetMode))
def test_every_way_of_resetting_a_vector_stores_the_same(mode):
    agent = learn.Agent(
        agent_config("ddpg", actor={"a_low": 0, "a_high": 1}, algo={"batch_size": 500})
    )
    env = gymnasium.vector.SyncVectorEnv([Delayed] * 2, autoreset_mode=mode, copy=False)
    episodes = agent.learn(env, 7, seed=0) + agent.learn(env, 8)
    assert [(episode.step, episode.length) for episode in episodes[::2]] == [
        (6 * i, 3) for i in range(1, 6)
    ]
    batch = agent.last_batch()
    np.testing.assert_array_equal(batch["next_states"][:, 0], batch["states"][:, 0] + 1)
    np.testing.assert_array_equal(batch["discounts"] == 0, batch["states"][:, 0] == 2)


class Guess(gymnasium.Env):
    """Pays for the action that is the state less 1."""

    observation_space = gymnasium.spaces.Discrete(2)
    action_space = gymnasium.spaces.Discrete(2, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.integers(2)
        return self.state, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.state, float(action == self.state - 1), True, False, {}


@pytest.mark.parametrize("mode", [None, *gymnasium.vector.AutoresetMode])
def test_discrete_states_and_actions_that_do_not_start_at_zero(mode):
    learn.set_seed(8)
    agent = learn.Agent(agent_config("ppo", 1, 2, actor={"type": "categorical_ac"}))
    env = gymnasium.vector.SyncVectorEnv([Guess] * 3, autoreset_mode=mode) if mode else Guess()
    agent.learn(env, 300, seed=0)
    assert agent.predict([[0], [1]]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("kind", "name", "words"),
    [
        ("gaussian_ac", "CartPole-v1", "needs a Box of real actions"),
        ("categorical_ac", "Pendulum-v1", "needs a Discrete space"),
        ("categorical_ac", "Blackjack-v1", "FlattenObservation"),
    ],
)
def test_spaces_that_do_not_suit_the_agent_are_refused(kind, name, words):
    agent = learn.Agent(agent_config("ppo", actor={"type": kind}))
    with pytest.raises(ValueError, match=words):
        agent.learn(gymnasium.make(name), 1)
