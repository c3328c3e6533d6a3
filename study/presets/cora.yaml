# The four autoencoders and their noise rate, searched on Cora.
data:
  name: cora
train:
  iterations: 400
  loss: sampled
seeds: 3
search:
  space:
    model.name: [gae, vgae, arge, arvge]
    noise.rate: {low: 0.0, high: 0.7}
  trials: 24
