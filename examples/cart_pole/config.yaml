general:
  enable_wandb_hook: true  # Keeps a log in the folder that PLAIT_LOGDIR names.

algorithm:
  type: td3
  parameters: {batch_size: 128, gamma: 0.98, rho: 0.99, policy_lag: 2}

actor:
  type: space_noise
  parameters: {a_low: -1, a_high: 1, sigma_explore: 0.2, sigma_train: 0.1, clip: 0.3}

replay_buffer:
  type: uniform
  parameters: {max_size: 1e5, min_size: 500}

policy_model:
  type: mlp
  parameters: {layer_sizes: [4, 64, 64, 1]}

critic_model:
  type: criticmlp
  parameters: {layer_sizes: [5, 64, 64, 1]}

optimizer:
  type: adam
  parameters: {learning_rate: 1e-3}
