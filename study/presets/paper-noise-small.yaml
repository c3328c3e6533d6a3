# What fits three core-hours of paper-noise, with ARGE and ARVGE at their own learning rate too.
model:
  latent: 16
train:
  iterations: 1000
  eval_every: 20
  lr: 0.01
  select: last
split:
  resample: true
seeds: 4
search:
  refit: false
compare:
  data.name: [cora, citeseer]
  variant:
    - {name: GAE, model.name: gae, seeds: 10, train.iterations: 2000, train.eval_every: 50}
    - {name: VGAE, model.name: vgae, seeds: 10, train.iterations: 2000, train.eval_every: 50}
    - {name: ARGE, model.name: arge}
    - {name: ARVGE, model.name: arvge}
    - {name: ARGE at 0.0005, model.name: arge, train.lr: 0.0005}
    - {name: ARVGE at 0.0005, model.name: arvge, train.lr: 0.0005}
  noise.rate: [0, 0.05, 0.1, 0.2, 0.5]
