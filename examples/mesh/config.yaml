general:
  report_frequency: 100

model:
  type: pt2
  parameters:
    filename: network.pt2

loss:
  type: pt2
  parameters:
    filename: loss.pt2

optimizer:
  type: adam
  parameters:
    learning_rate: 3e-3

lr_scheduler:
  type: step
  parameters:
    step_size: 250
    gamma: 0.6
