general:
  enable_wandb_hook: true  # Keeps a log in the folder that PLAIT_LOGDIR names.

algorithm:
  type: ddpg
  parameters: {batch_size: 128, gamma: 0.9, rho: 0.99}

actor:
  type: space_noise
  parameters: {a_low: -1, a_high: 1, sigma_explore: 0.2}

replay_buffer:
  type: uniform
  parameters: {max_size: 1e5, min_size: 2000}

policy_model:
  type: mlp
  parameters: {layer_sizes: [12, 32, 1]}

critic_model:
  type: criticmlp
  parameters: {layer_sizes: [13, 64, 64, 1]}

optimizer:
  type: adam
  parameters: {learning_rate: 1e-3}
