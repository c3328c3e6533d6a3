# A good first search for your own readings: edgenoise run signals data.edges=FILE data.signals=FILE
model:
  name: graph_cae
  convolution: chebyshev
  coarsening_factor: 0.9  # readings differ from node to node, so little is pooled away
  levels: 1
  filters1: 3
  tracked_weights: 3
  latent: 8
  hidden: 64
train:
  iterations: 1000
  eval_every: 125
  batch_size: 32
  lr_decay: true
  loss: mse
  metric: mse
seeds: 1
search:
  space:
    noise.rate: {low: 0.0, high: 0.2}
    model.dropout: {low: 0.0, high: 0.4}
    model.leak: {low: 0.05, high: 0.8}
    train.lr: {low: 0.001, high: 0.008, log: true}
  scheduler: asha
  trials: 12
  confirm: 3
