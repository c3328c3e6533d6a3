# A search over the kind of noise schedule, each with its own settings, on Cora.
data:
  name: cora
train:
  iterations: 1000
  loss: sampled
  select: last
seeds: 3
search:
  space:
    noise.schedule: [linear, cosine, cyclic, random, piecewise]
    # Each key is searched only in the trials whose schedule reads it.
    noise.start: {low: 0.0, high: 0.7}
    noise.rate: {low: 0.0, high: 0.7}
    noise.cycles: {low: 1, high: 8}
    noise.knots: {low: 0.0, high: 0.7, size: 4}
  trials: 30
