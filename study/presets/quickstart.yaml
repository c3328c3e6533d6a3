# A first noise-rate search on a generated graph. Needs no network, and takes under a minute.
data:
  name: citations
model:
  name: gae
train:
  iterations: 400
  select: last
seeds: 2
search:
  space:
    noise.rate: {low: 0.0, high: 0.7}
  trials: 8
  confirm: 5
