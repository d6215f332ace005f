general:
  report_frequency: 100
  enable_wandb_hook: true  # Keeps a log in the folder that PLAIT_LOGDIR names.

model:
  type: mlp
  parameters:
    layer_sizes: [27, 64, 64, 1]
    flatten_non_batch_dims: false  # Each cell is a sample.

scaling:
  input: {std: 0.1}
  output: {std: 0.03}

loss:
  type: mse

optimizer:
  type: adam
  parameters:
    learning_rate: 3e-3

lr_scheduler:
  type: step
  parameters:
    step_size: 250
    gamma: 0.6
