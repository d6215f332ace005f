model:
  type: mlp
  parameters:
    layer_sizes: [1, 32, 32, 1]
    activation: tanh

loss:
  type: mse

optimizer:
  type: adam
  parameters:
    learning_rate: 3e-3
