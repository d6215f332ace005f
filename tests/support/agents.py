"""Configurations of agents, and their built-in networks in plain PyTorch."""

import numpy as np
import torch
from torch.nn import functional

from support.learning import section

ALGORITHMS = ["ddpg", "td3", "sac", "ppo"]


def agent_config(
    algorithm, states=3, actions=2, *, width=16, algo=None, actor=None, buffer=None, **sections
):
    """`algo`, `actor` and `buffer` add parameters; a `type` in the last two is the section's."""
    actor = {"a_low": -1, "a_high": 1} | (actor or {})
    buffer = dict(buffer or {})
    algo = {"batch_size": 32, "gamma": 0.9} | (algo or {})
    if algorithm == "ppo":
        kind = actor.pop("type", "gaussian_ac")
        made = {
            "algorithm": section("ppo", **{"gae_lambda": 0.8, "target_kl_divergence": 0} | algo),
            "actor": section(kind, **({} if kind == "categorical_ac" else actor)),
            "rollout_buffer": section("gae_lambda", **{"size": 48} | buffer),
            "actor_critic_model": section(
                "actorcriticmlp",
                encoder_layer_sizes=[states, width],
                actor_layer_sizes=[width, actions],
                value_layer_sizes=[width, 1],
            ),
        }
    else:
        is_sac = algorithm == "sac"
        noise = {} if is_sac else {"clip": 0.3, "sigma_train": 0.2, "sigma_explore": 0.3}
        lag = {"policy_lag": 2} if algorithm == "td3" else {}
        made = {
            "algorithm": section(algorithm, **{"rho": 0.9} | lag | algo),
            "actor": section(actor.pop("type", "space_noise"), **noise | actor),
            "replay_buffer": section(
                buffer.pop("type", "uniform"), **{"max_size": 1000, "min_size": 20} | buffer
            ),
            "policy_model": section(
                "sacmlp" if is_sac else "mlp", layer_sizes=[states, width, actions]
            ),
            "critic_model": section("criticmlp", layer_sizes=[states + actions, width, 1]),
        }
        if is_sac:
            made["alpha_optimizer"] = section("adam", learning_rate=0.01)
    return made | {"optimizer": section("adam", learning_rate=0.01)} | sections


def play(agent, steps, seed=0, environments=1, states=3, train=False):
    """Steps through noise, with episodes that end both ways. Returns the steps and the losses."""
    rng = np.random.default_rng(seed)
    stored, losses = [], []
    for _ in range(steps):
        state, after = rng.normal(2, 3, (2, environments, states)).astype(np.float32)
        reward = rng.normal(1, 5, environments).astype(np.float32)
        luck = rng.random(environments)
        stored.append((state, agent.predict(state, True), reward, after, luck < 0.1, luck > 0.9))
        agent.store(*stored[-1])
        if train and agent.is_ready():
            losses += [agent.train_step() for _ in range(3 if agent.is_on_policy else 1)]
            if agent.is_on_policy:
                agent.reset_rollout()
    return [np.array(column) for column in zip(*stored, strict=True)], losses


class Networks:
    """A float64 copy of an agent's weights, which gathers gradients."""

    def __init__(self, agent):
        self.weights = {
            name: torch.tensor(values, dtype=torch.float64, requires_grad=True)
            for name, values in agent.weights().items()
        }

    def layer(self, name, x):
        return functional.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def mlp(self, name, *inputs):
        return self.layer(f"{name}/fc1", self.layer(f"{name}/fc0", torch.cat(inputs, 1)).relu())

    def sac(self, x):
        x = self.layer("policy/encoder_fc_0", x).relu()
        return self.layer("policy/out_fc_1_1", x), self.layer("policy/out_fc_2_1", x).clamp(-20, 2)

    def actor_critic(self, x):
        def branch(first, last):
            return self.layer(f"actor_critic/{last}", self.layer(f"actor_critic/{first}", x).tanh())

        x = self.layer("actor_critic/encoder_fc_0", x).relu()
        mean, log_sigma = branch("actor_fc_entry", "actor_fc_mu").chunk(2, 1)
        return mean, log_sigma.clamp(-20, 2), branch("value_fc_entry", "value_fc_0")[:, 0]

    def descend(self, network, loss, rate):
        """One step of plain SGD, for one network."""
        own = [values for name, values in self.weights.items() if name.startswith(f"{network}/")]
        gradients = torch.autograd.grad(loss, own)
        with torch.no_grad():
            for values, gradient in zip(own, gradients, strict=True):
                values -= rate * gradient

    def follow(self, rho):
        with torch.no_grad():
            for name, values in self.weights.items():
                if "_target" in name:
                    values.lerp_(self.weights[name.replace("_target", "")], 1 - rho)

    def arrays(self):
        return {name: values.detach().numpy() for name, values in self.weights.items()}
