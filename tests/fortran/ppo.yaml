algorithm:
  type: ppo
  parameters: {batch_size: 2, gamma: 0.5, gae_lambda: 0.9, target_kl_divergence: 0}
actor: {type: categorical_ac}
rollout_buffer: {type: gae_lambda, parameters: {size: 4}}
actor_critic_model:
  type: actorcriticmlp
  parameters: {encoder_layer_sizes: [3, 4], actor_layer_sizes: [4, 2], value_layer_sizes: [4, 1]}
optimizer: {type: sgd}
