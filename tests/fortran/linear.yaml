general: {enable_wandb_hook: true}
model: {type: mlp, parameters: {layer_sizes: [3, 2]}}
loss: {type: mse}
optimizer: {type: sgd, parameters: {learning_rate: 0.1}}
