general: {enable_wandb_hook: true}
algorithm: {type: ddpg, parameters: {batch_size: 8, gamma: 0.5, rho: 0.9}}
actor: {type: space_noise, parameters: {a_low: -99, a_high: 99, sigma_explore: 0.5}}
replay_buffer: {type: uniform, parameters: {max_size: 64, min_size: 4}}
policy_model: {type: mlp, parameters: {layer_sizes: [3, 2]}}
critic_model: {type: criticmlp, parameters: {layer_sizes: [5, 1]}}
optimizer: {type: sgd}
