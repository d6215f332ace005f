"""Agents whose networks come from TorchScript and from `torch.export`."""

import numpy as np
import pytest
import torch
from torch import nn

import plait.learn
from plait.learn import Agent
from support.agents import ALGORITHMS, agent_config
from support.learning import section
from support.networks import KINDS, save

ACTIONS = 2
STATES = {"vector": (3,), "image": (2, 4, 4)}
WIDTH = 8


class Encoder(nn.Module):
    """A plain chain for vectors, which Plait runs itself. Images need torch."""

    def __init__(self, shape):
        super().__init__()
        if len(shape) == 1:
            self.layers = nn.Sequential(nn.Linear(shape[0], WIDTH), nn.ReLU())
        else:
            convolution = nn.Conv2d(shape[0], 2, 3)
            self.layers = nn.Sequential(convolution, nn.Flatten(), nn.LayerNorm(WIDTH), nn.Tanh())

    def forward(self, state):
        return self.layers(state)


class Policy(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.encoder, self.head = Encoder(shape), nn.Linear(WIDTH, ACTIONS)

    def forward(self, state):
        return self.head(self.encoder(state)).tanh()


class Gaussian(Policy):
    def __init__(self, shape):
        super().__init__(shape)
        self.spread = nn.Linear(WIDTH, ACTIONS)

    def forward(self, state):
        features = self.encoder(state)
        return self.head(features), self.spread(features)


class ActorCritic(Policy):
    def __init__(self, shape):
        super().__init__(shape)
        self.log_sigma, self.value = nn.Parameter(torch.zeros(ACTIONS)), nn.Linear(WIDTH, 1)

    def forward(self, state):
        features = self.encoder(state)
        mean = self.head(features)
        return mean, self.log_sigma.expand_as(mean), self.value(features)


class Critic(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.encoder, self.dropout = Encoder(shape), nn.Dropout(0.1)
        self.head = nn.Linear(WIDTH + ACTIONS, 1)

    def forward(self, state, action):
        return self.head(torch.cat([self.dropout(self.encoder(state)), action], 1))


POLICIES = {"ddpg": Policy, "td3": Policy, "sac": Gaussian, "ppo": ActorCritic}


@pytest.fixture(
    scope="module", params=[(kind, state) for kind in KINDS for state in STATES], ids="-".join
)
def networks(request, tmp_path_factory):
    """The shape of a state, and for each class a module and its section."""
    kind, shape = request.param[0], STATES[request.param[1]]
    folder = tmp_path_factory.mktemp("networks")
    torch.manual_seed(0)
    made = {}
    for make in (Policy, Gaussian, ActorCritic, Critic):
        module = make(shape)
        inputs = [torch.randn(5, *shape), torch.randn(5, ACTIONS)][: 2 if make is Critic else 1]
        file = save(module, kind, str(folder / f"{make.__name__}.{kind}"), inputs)
        made[make] = module, section(kind, filename=file)
    return shape, made


def new_agent(algorithm, made, seed):
    policy = made[POLICIES[algorithm]][1]
    if algorithm == "ppo":
        sections = {"actor_critic_model": policy, "buffer": {"size": 20}}
    else:
        sections = {"policy_model": policy, "critic_model": made[Critic][1]}
    plait.learn.set_seed(seed)
    return Agent(agent_config(algorithm, **sections))


def run(agent, shape, steps, seed):
    """Returns every action and loss."""
    rng = np.random.default_rng(seed)
    seen = []
    for _ in range(steps):
        state, after = rng.normal(size=(2, 2, *shape)).astype(np.float32)
        action = agent.predict(state, True)
        agent.store(state, action, -np.square(action - 0.5).sum(1), after, rng.random(2) < 0.2)
        seen.append(action)
        if agent.is_ready():
            seen.append(tuple(agent.train_step()))
            if agent.is_on_policy:
                agent.reset_rollout()
    return seen


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_it_acts_as_the_module_trains_and_resumes_bit_for_bit(algorithm, networks, tmp_path):
    shape, made = networks
    agent = new_agent(algorithm, made, seed=1)
    states = torch.randn(3, *shape)
    with torch.no_grad():
        output = made[POLICIES[algorithm]][0](states)
    mean = output if isinstance(output, torch.Tensor) else output[0]
    expected = mean.tanh() if algorithm == "sac" else mean.clamp(-1, 1)
    np.testing.assert_allclose(agent.predict(states.numpy()), expected, atol=1e-5)

    before = agent.weights()
    run(agent, shape, 16, seed=2)
    unmoved = [name for name, now in agent.weights().items() if np.array_equal(now, before[name])]
    assert not unmoved

    agent.save_checkpoint(tmp_path)
    resumed = new_agent(algorithm, made, seed=3)
    resumed.load_checkpoint(tmp_path)
    np.testing.assert_equal(run(resumed, shape, 8, seed=4), run(agent, shape, 8, seed=4))
    np.testing.assert_equal(resumed.weights(), agent.weights())
