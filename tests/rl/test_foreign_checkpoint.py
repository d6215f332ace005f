"""`load_model` on a folder laid out as TorchFort's checkpoints are."""

import numpy as np
import pytest
import torch
from torch import nn

from plait.learn import Agent
from support.agents import agent_config
from support.networks import save

MEAN, DEVIATION, COUNT = np.float32([1, -2, 3]), np.float32([2, 0.5, 4]), 11


def save_tensors(file, tensors):
    """As libtorch's archives: a TorchScript module with parameters and no `forward`."""
    root = nn.Module()
    for name, values in tensors.items():
        owner, _, leaf = name.rpartition(".")
        if owner and not hasattr(root, owner):
            root.add_module(owner, nn.Module())
        parameter = nn.Parameter(torch.tensor(values), requires_grad=False)
        root.get_submodule(owner).register_parameter(leaf, parameter)
    file.parent.mkdir(exist_ok=True)
    save(root, "torchscript", str(file))


def test_the_statistics_come_with_the_networks(tmp_path):
    plain = Agent(agent_config("ddpg"))
    for network in ("policy/", "critic/"):
        weights = plain.weights().items()
        own = {name.removeprefix(network): w for name, w in weights if name.startswith(network)}
        save_tensors(tmp_path / network / "model.pt", own)
    for kind, mean, deviation in [("state", MEAN, DEVIATION), ("reward", MEAN[:1], DEVIATION[:1])]:
        moments = {"mean": mean, "M2": deviation**2 * (COUNT - 1), "count": [COUNT]}
        save_tensors(tmp_path / f"{kind}_normalizer.pt", moments)

    agent = Agent(agent_config("ddpg", algo={"normalize_states": True, "normalize_rewards": True}))
    agent.load_model(tmp_path)
    normal = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)
    states, actions = MEAN + DEVIATION * normal, plain.predict(normal)
    np.testing.assert_allclose(agent.predict(states), actions, atol=1e-5)
    values = DEVIATION[0] * plain.evaluate(normal, actions)
    np.testing.assert_allclose(agent.evaluate(states, actions), values, atol=1e-4)
    with pytest.raises(ValueError, match="normalize_states"):
        plain.load_model(tmp_path)
