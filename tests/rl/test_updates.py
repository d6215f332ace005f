"""An update has the losses and gradients of the papers' formulas, written in plain PyTorch.

The optimizer is plain SGD, so equal weights after a step mean equal gradients.
"""

import numpy as np
import pytest
import torch
from torch.distributions import Categorical, Normal

from plait import learn
from support.agents import Networks, agent_config, play
from support.learning import assert_same_weights, section

RATE = 0.02
SGD = section("sgd", learning_rate=RATE)
LOW, HIGH = torch.tensor([-0.5, 0.0]).double(), torch.tensor([0.25, 3.0]).double()
BOUNDS = {"a_low": LOW, "a_high": HIGH}


def double(array):
    return torch.tensor(array, dtype=torch.float64)


def scaler(stored, enabled):
    flat = double(stored).flatten(0, 1)
    return lambda x: (x - flat.mean(0)) / (flat.var(0) + 1e-8).sqrt() if enabled else x


def squashed_log_p(action, mean, log_sigma):
    """Of an action that the agent drew, with the gradients that reparametrisation gives."""
    noise = ((action.clamp(-1 + 1e-12, 1 - 1e-12).atanh() - mean) / log_sigma.exp()).detach()
    u = mean + log_sigma.exp() * noise
    return u.tanh(), (Normal(mean, log_sigma.exp()).log_prob(u) - (1 - u.tanh() ** 2).log()).sum(1)


def clamped(wanted, low, high):
    """Beyond a bound, only a gradient that leads back inside passes."""
    beyond = (wanted - wanted.clamp(low, high)).detach()
    assert beyond.any()
    wanted.register_hook(lambda slope: slope * (slope * beyond >= 0))
    return wanted - beyond


@pytest.fixture(autouse=True)
def seeded():
    learn.set_seed(5)


@pytest.mark.parametrize("elaborate", [False, True])
@pytest.mark.parametrize("algorithm", ["ddpg", "td3", "sac"])
def test_off_policy(algorithm, elaborate):
    algo = {"normalize_states": True, "normalize_rewards": True, "nstep": 3} if elaborate else {}
    is_sac = algorithm == "sac"
    extra = {"alpha_optimizer": SGD} if is_sac else {}
    settings = agent_config(
        algorithm,
        algo=algo | ({"alpha": 0.3} if is_sac else {}),
        actor=BOUNDS,
        buffer={"type": "prioritized" if elaborate else "uniform"},
        optimizer=SGD,
        **extra,
    )
    agent = learn.Agent(settings)
    if is_sac:  # Far in a tail, float32 actions no longer tell the test which noise was drawn.
        names = ("policy/out_fc_1_1.weight", "policy/out_fc_2_1.weight")
        agent.set_weights({name: agent.weights()[name] / 10 for name in names})
    (states, _, rewards, *_), _ = play(agent, 40, environments=2)
    normal = scaler(states, elaborate)
    reward_scale = double(rewards).std() if elaborate else 1
    critics = ["critic"] if algorithm == "ddpg" else ["critic_0", "critic_1"]

    for step in range(1, 4):
        nets = Networks(agent)
        losses = agent.train_step()
        batch = {name: double(values) for name, values in agent.last_batch().items()}
        s, s2, a2 = normal(batch["states"]), normal(batch["next_states"]), batch["next_actions"]

        def least(names, *inputs, nets=nets):
            return torch.cat([nets.mlp(name, *inputs) for name in names], 1).amin(1)

        future = least([name.replace("critic", "critic_target") for name in critics], s2, a2)
        if is_sac:
            log_alpha = nets.weights["alpha/log_alpha"]
            alpha = log_alpha.exp().item()
            future = future - alpha * squashed_log_p(a2, *nets.sac(s2))[1]
        else:
            noise = (a2 - nets.mlp("policy_target", s2).clamp(LOW, HIGH)).abs().max()
            assert 0.1 < noise < 0.30001 if algorithm == "td3" else noise < 1e-5
        y = (batch["rewards"] / reward_scale + batch["discounts"] * future).detach()
        value_loss = 0
        for name in critics:
            loss = (batch["weights"] * (nets.mlp(name, s, batch["actions"])[:, 0] - y) ** 2).mean()
            nets.descend(name, loss, RATE)
            value_loss += loss.item()

        policy_loss = torch.zeros(())
        if is_sac:
            action, log_p = squashed_log_p(batch["policy_actions"], *nets.sac(s))
            policy_loss = (alpha * log_p - least(critics, s, action)).mean()
            nets.descend("alpha", -(log_alpha * (log_p.detach() - 2)).mean(), RATE)
        elif algorithm == "ddpg" or step == 2:
            policy_loss = -least(critics[:1], s, clamped(nets.mlp("policy", s), LOW, HIGH)).mean()
        if policy_loss.requires_grad:
            nets.descend("policy", policy_loss, RATE)
            nets.follow(0.9)
        assert losses == pytest.approx((policy_loss.item(), value_loss), rel=1e-4, abs=1e-5)
        assert_same_weights(agent, nets.arrays(), 1e-5)

    s, a = double(states[0]), (LOW + 0.1).expand(2, 2)
    nets, unit = Networks(agent), (a - LOW) / (HIGH - LOW) * 2 - 1
    expected = nets.mlp(critics[0], normal(s), unit if is_sac else a)[:, 0] * reward_scale
    np.testing.assert_allclose(agent.evaluate(s, a), expected.detach(), 1e-4, 1e-5)


def likelihood(kind, action, mean, log_sigma):
    """The log-likelihood, and the entropy."""
    if kind == "categorical_ac":
        return Categorical(logits=mean).log_prob(action), Categorical(logits=mean).entropy()
    normal = Normal(mean, log_sigma.exp())
    if kind == "squashed_gaussian_ac":
        log_p = normal.log_prob(((action - LOW) / (HIGH - LOW) * 2 - 1).atanh())
    else:
        z = (action - mean) / log_sigma.exp()
        log_p = torch.where(action == LOW, torch.special.log_ndtr(z), normal.log_prob(action))
        log_p = torch.where(action == HIGH, torch.special.log_ndtr(-z), log_p)
    return log_p.sum(1), normal.entropy().sum(1)


@pytest.mark.parametrize("elaborate", [False, True])
@pytest.mark.parametrize("kind", ["gaussian_ac", "squashed_gaussian_ac", "categorical_ac"])
def test_ppo(kind, elaborate):
    algo = {"epsilon": 0.02, "entropy_loss_coefficient": 0.1, "batch_size": 20}
    if elaborate:
        algo |= {"normalize_states": True, "normalize_returns": True, "clip_q": 0.02}
    algo["normalize_advantage"] = not elaborate
    agent = learn.Agent(
        agent_config("ppo", algo=algo, actor=BOUNDS | {"type": kind}, optimizer=SGD)
    )
    (states, actions, rewards, afters, terminated, truncated), _ = play(agent, 17, environments=3)
    assert terminated[:16].any() and truncated[:16].any()
    normal = scaler(states, elaborate)

    old = Networks(agent)
    with torch.no_grad():
        s, a = normal(double(states)).flatten(0, 1), double(actions).flatten(0, 1)
        *outputs, values = old.actor_critic(s)
        old_log_p, values = likelihood(kind, a, *outputs)[0], values.view(17, 3)
        cut = old.actor_critic(normal(double(afters)).flatten(0, 1))[2].view(17, 3)
    advantages = torch.zeros(17, 3).double()
    for t in reversed(range(16)):
        goes_on = double(~terminated[t] & ~truncated[t])
        following = goes_on * values[t + 1] + double(truncated[t]) * cut[t]
        delta = double(rewards[t]) + 0.9 * following - values[t]
        advantages[t] = delta + 0.9 * 0.8 * goes_on * advantages[t + 1]
    advantages, values = advantages[:16].flatten(), values[:16].flatten()
    returns = advantages + values
    if elaborate:
        advantages, returns = advantages / returns.std(), returns / returns.std()
    else:
        advantages = (advantages - advantages.mean()) / advantages.std()

    seen, clipped = [], 0
    for _ in range(2 * agent.steps_per_epoch()):
        nets = Networks(agent)
        losses = agent.train_step()
        seen.append(rows := agent.last_batch()["rows"])
        *outputs, value = nets.actor_critic(s[rows])
        log_p, entropy = likelihood(kind, a[rows], *outputs)
        ratio = (log_p - old_log_p[rows]).exp()
        clipped += ((ratio - 1).abs() > 0.02).sum()
        gains = torch.min(ratio * advantages[rows], ratio.clamp(0.98, 1.02) * advantages[rows])
        if elaborate:
            value = values[rows] + (value - values[rows]).clamp(-0.02, 0.02)
        value_loss = ((value - returns[rows]) ** 2).mean()
        nets.descend("actor_critic", -gains.mean() + 0.5 * value_loss - 0.1 * entropy.mean(), RATE)
        assert losses == pytest.approx(
            (-gains.mean().item(), value_loss.item()), rel=1e-3, abs=1e-5
        )
        assert_same_weights(agent, nets.arrays(), 2e-5)
    assert clipped > 0 or kind == "categorical_ac"
    first, second = np.concatenate(seen).reshape(2, 48)
    assert sorted(first) == sorted(second) == list(range(48))
    assert list(first) != list(second)


def test_a_new_scale_of_returns_does_not_count_as_a_move_of_the_value():
    settings = agent_config("ppo", algo={"normalize_returns": True, "clip_q": 0.01}, optimizer=SGD)
    agent, name = learn.Agent(settings), "actor_critic/value_fc_0.bias"
    agent.set_weights({name: np.full(1, 5.0)})
    play(agent, 49)
    agent.train_step()
    assert agent.weights()[name] != 5


def test_ppo_skips_an_update_that_has_gone_too_far():
    fast = section("sgd", learning_rate=0.5)
    agent = learn.Agent(agent_config("ppo", algo={"target_kl_divergence": 1e-6}, optimizer=fast))
    play(agent, 49)
    agent.train_step()
    after_one = agent.weights()
    assert all(agent.train_step())
    assert_same_weights(agent, after_one)


@pytest.mark.parametrize("algorithm", ["td3", "sac"])
def test_every_batch_of_a_window_reaches_the_policy(algorithm):
    settings = agent_config(algorithm, optimizer=SGD | {"general": {"grad_accumulation_steps": 3}})
    settings.pop("alpha_optimizer", None)
    agent = learn.Agent(settings)
    play(agent, 30)
    if algorithm == "td3":
        assert [agent.train_step()[0] for _ in range(3)] == [0, 0, 0]
    before, total = Networks(agent), 0
    for _ in range(3):
        agent.train_step()
        batch, now = agent.last_batch(), Networks(agent)
        s = double(batch["states"])
        if algorithm == "td3":
            total -= now.mlp("critic_0", s, clamped(before.mlp("policy", s), -1, 1)).mean()
        else:
            action, _ = squashed_log_p(double(batch["policy_actions"]), *before.sac(s))
            total -= torch.min(*(now.mlp(f"critic_{i}", s, action) for i in (0, 1))).mean()
    before.descend("policy", total, RATE)
    for name, values in agent.weights().items():
        if name.startswith("policy/"):
            np.testing.assert_allclose(values, before.arrays()[name], atol=1e-5)
