# Population-based training of the noise rate on Cora: ten members and a control.
data:
  name: cora
train:
  iterations: 1000
  loss: sampled
  select: last
seeds: 3
search:
  space:
    noise.rate: {low: 0.0, high: 0.7}
  scheduler: pbt
  trials: 11
