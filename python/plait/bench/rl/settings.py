"""One set of settings, in the form that Plait and TorchFort read, and in Stable-Baselines3's."""

from dataclasses import dataclass
from typing import Any

# In units of half the range of the actions, as Stable-Baselines3 has them.
_EXPLORATION_NOISE = 0.1
_TARGET_NOISE = 0.2
_TARGET_CLIP = 0.5

_TAU = 0.005
_GAE_LAMBDA = 0.95
_PPO_GRADIENT_NORM = 0.5
_PPO_ADAM_EPS = 1e-5


def section(kind: str, **parameters: Any) -> dict[str, Any]:
    return {"type": kind, "parameters": parameters}


@dataclass(frozen=True)
class Settings:
    """What is not named here has Stable-Baselines3's default on both sides."""

    algorithm: str
    states: int = 17
    actions: int = 6
    bound: float | None = 1  # None: `actions` counts the choices of a discrete action.
    hidden: tuple[int, ...] = (64, 64)
    batch: int = 256
    rate: float = 3e-4
    gamma: float = 0.99
    size: int = 100_000  # Of the replay buffer, or of a rollout.
    random_steps: int = 0
    epochs: int = 10

    @property
    def is_on_policy(self) -> bool:
        return self.algorithm == "ppo"

    @property
    def policy_lag(self) -> int:
        return 2 if self.algorithm == "td3" else 1

    def config(self) -> dict[str, Any]:
        return self._on_policy() if self.is_on_policy else self._off_policy()

    def _on_policy(self) -> dict[str, Any]:
        actor = section("categorical_ac")
        if self.bound:
            actor = section("gaussian_ac", a_low=-self.bound, a_high=self.bound)
        optimizer = section("adam", learning_rate=self.rate, eps=_PPO_ADAM_EPS)
        return {
            "algorithm": self._algorithm(gae_lambda=_GAE_LAMBDA, target_kl_divergence=0),
            "actor": actor,
            "rollout_buffer": section("gae_lambda", size=self.size),
            "actor_critic_model": section(
                "actorcriticmlp",
                encoder_layer_sizes=[self.states],
                actor_layer_sizes=[*self.hidden, self.actions],
                value_layer_sizes=[*self.hidden, 1],
                state_dependent_sigma=False,
            ),
            "optimizer": optimizer | {"general": {"max_grad_norm": _PPO_GRADIENT_NORM}},
            "lr_scheduler": _constant_rate(),
        }

    def _off_policy(self) -> dict[str, Any]:
        bound = self.bound or 1
        is_sac, is_td3 = self.algorithm == "sac", self.algorithm == "td3"
        noise = {
            "sigma_explore": _EXPLORATION_NOISE * bound,
            "sigma_train": _TARGET_NOISE * bound * is_td3,
            "clip": _TARGET_CLIP * bound,
        }
        own = {"alpha": 1} if is_sac else {"policy_lag": self.policy_lag} if is_td3 else {}
        optimizer = section("adam", learning_rate=self.rate)
        sections = {
            "algorithm": self._algorithm(rho=1 - _TAU, **own),
            "actor": section("space_noise", a_low=-bound, a_high=bound, **{} if is_sac else noise),
            "replay_buffer": section(
                "uniform", max_size=self.size, min_size=max(self.random_steps, self.batch)
            ),
            "policy_model": section(
                "sacmlp" if is_sac else "mlp", layer_sizes=[self.states, *self.hidden, self.actions]
            ),
            "critic_model": section(
                "criticmlp", layer_sizes=[self.states + self.actions, *self.hidden, 1]
            ),
            "optimizer": optimizer,
            "policy_lr_scheduler": _constant_rate(),
            "critic_lr_scheduler": _constant_rate(),
        }
        return sections | ({"alpha_optimizer": optimizer} if is_sac else {})

    def _algorithm(self, **parameters: float) -> dict[str, Any]:
        return section(self.algorithm, batch_size=self.batch, gamma=self.gamma, **parameters)

    def stable_baselines(self, env: Any, seed: int, **network: Any) -> Any:
        """At its fastest: with fused Adam, and no checks of a distribution's arguments."""
        import numpy as np
        import stable_baselines3
        import torch
        from stable_baselines3.common.noise import NormalActionNoise

        torch.distributions.Distribution.set_default_validate_args(False)
        adam: dict[str, Any] = {"fused": True}
        options: dict[str, Any] = {
            "learning_rate": self.rate,
            "batch_size": self.batch,
            "gamma": self.gamma,
            "policy_kwargs": {"net_arch": list(self.hidden), "optimizer_kwargs": adam, **network},
        }
        if self.is_on_policy:
            adam["eps"] = _PPO_ADAM_EPS
            options |= {"n_steps": self.size, "n_epochs": self.epochs}
        else:
            options |= {"buffer_size": self.size, "learning_starts": self.random_steps}
        if self.algorithm in ("ddpg", "td3"):
            sigma = np.full(self.actions, _EXPLORATION_NOISE)
            options["action_noise"] = NormalActionNoise(0 * sigma, sigma)
        kind = getattr(stable_baselines3, self.algorithm.upper())
        return kind("MlpPolicy", env, seed=seed, device="cpu", **options)


def _constant_rate() -> dict[str, Any]:
    """TorchFort requires a scheduler."""
    return section("step", step_size=1_000_000, gamma=1)
