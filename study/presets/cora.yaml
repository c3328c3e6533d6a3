# Does edge noise improve a GAE's suggestions on Cora? A rising rate against early stopping alone.
data:
  name: cora
noise:
  schedule: linear
  target: both
train:
  metric: recall@10
  iterations: 1000
  loss: sampled
seeds: 1
search:
  space:
    noise.rate: [0.3, 0.6, 0.9]  # where the rate ends
  confirm: 8
