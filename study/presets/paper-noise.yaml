# The whole protocol of the noise paper (Wang et al., 2020): about 26 core-hours.
model:
  latent: 16
train:
  iterations: 5000
  lr: 0.01
  select: last
split:
  resample: true
seeds: 10
search:
  refit: false
compare:
  data.name: [cora, citeseer]
  model.name: [gae, vgae, arge, arvge]
  noise.rate: [0, 0.001, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
