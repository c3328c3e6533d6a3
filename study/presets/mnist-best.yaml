# The best Graph-CAE with a code of 32 values that mnist-search found, trained for longer.
data:
  name: mnist
model:
  name: graph_cae
  latent: 32
  hidden: 512
  coarsening: ruge_stuben
  filters1: 7
  filters2: 14
  tracked_weights: 4
  dropout: 0
noise:
  rate: 0
train:
  iterations: 10000
  eval_every: 2000
  batch_size: 64
  lr: 0.00156
  lr_decay: true
  loss: mse
  metric: mse
seeds: 1
