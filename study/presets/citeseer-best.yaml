# The best model that gnae-search found for CiteSeer, on ten splits that it did not see.
data:
  name: citeseer
model:
  name: gnae
  latent: 256
  scale: 2.4
  dropout: 0.85
  tfidf: true
  decoder: dot
  structure: true
  similarity: true
noise:
  rate: 0.25
  kind: drop
  target: removed
train:
  iterations: 500
  lr: 0.005
split:
  resample: true
seeds: 10
