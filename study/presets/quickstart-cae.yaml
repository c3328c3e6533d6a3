# A first Graph-CAE search, on 8 × 8 digits. Needs no network, and takes under a minute.
data:
  name: digits
model:
  name: graph_cae
  latent: 8
  hidden: 64
  dropout: 0
train:
  iterations: 600
  batch_size: 64
  lr: 0.01
  lr_decay: true
  loss: mse
  metric: mse
  eval_every: 200
seeds: 1
search:
  space:
    noise.rate: {low: 0.0, high: 0.3}
  trials: 6
  confirm: 3
