algorithm:
  type: sac
  parameters: {batch_size: 128, gamma: 0.98, rho: 0.99, alpha: 0.2}

actor:
  parameters: {a_low: -2, a_high: 2}

replay_buffer:
  type: uniform
  parameters: {max_size: 1e5, min_size: 256}

policy_model:
  type: sacmlp
  parameters: {layer_sizes: [3, 64, 64, 1]}

critic_model:
  type: criticmlp
  parameters: {layer_sizes: [4, 64, 64, 1]}

optimizer:
  type: adam
  parameters: {learning_rate: 2e-3}

alpha_optimizer:
  type: adam
