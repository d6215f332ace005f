"""SAC learns to swing up Gymnasium's pendulum and to hold it there."""

import argparse
from pathlib import Path

import gymnasium
import numpy as np
from matplotlib.figure import Figure

import plait.learn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("steps", type=int, nargs="?", default=8000)
steps = parser.parse_args().steps

plait.learn.set_seed(1)
agent = plait.learn.Agent(Path(__file__).with_name("config.yaml"))
env = gymnasium.make("Pendulum-v1")
episodes = agent.learn(env, steps, random_steps=500, seed=1)

figure = Figure(figsize=(11, 3.6), layout="constrained")
curve, swings = figure.subplots(1, 2)
curve.plot([episode.step for episode in episodes], [episode.reward for episode in episodes], ".-")
curve.set(title="Return of each episode", xlabel="step")

returns = []
for seed in range(10):
    state, _ = env.reset(seed=seed)
    heights, total, is_over = [], 0.0, False
    while not is_over:
        heights.append(state[0])
        state, reward, _, is_over, _ = env.step(agent.predict(state))
        total += float(reward)
    returns.append(total)
    swings.plot(heights)
swings.set(title="Ten episodes after training", xlabel="step", ylabel="height of the tip")
print(f"mean return: {np.mean(returns):.1f}")

picture = Path("pendulum.png").resolve()
figure.savefig(picture, dpi=110)
print("picture:", picture)
