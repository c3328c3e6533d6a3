# The four autoencoders without noise on Cora and CiteSeer, to set beside their published scores.
noise:
  rate: 0
train:
  iterations: 200
  select: last
split:
  resample: true
seeds: 10
compare:
  data.name: [cora, citeseer]
  model.name: [gae, vgae, arge, arvge]
