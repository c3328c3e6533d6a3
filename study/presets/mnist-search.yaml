# The search that found mnist-best: Graph-CAEs with a code of 32 values, trained briefly.
data:
  name: mnist
model:
  name: graph_cae
  latent: 32
  dropout: 0
noise:
  rate: 0
train:
  iterations: 2000
  eval_every: 2000
  batch_size: 64
  lr_decay: true
  loss: mse
  metric: mse
seeds: 1
search:
  space:
    model.coarsening: [aggregation, ruge_stuben]
    model.hidden: [128, 256, 512]
    model.filters1: {low: 4, high: 12}
    model.filters2: {low: 8, high: 20}
    model.tracked_weights: [4, 10]
    train.lr: {low: 0.001, high: 0.006, log: true}
  trials: 14
  confirm: 0
