# The best model that gnae-search found for Cora, on ten splits that it did not see.
data:
  name: cora
model:
  name: gnae
  latent: 128
  hops: 2
  spherical: true
  scale: 1.2
  dropout: 0.8
  tfidf: true
  decoder: mlp
  structure: true
  similarity: true
noise:
  rate: 0.55
  kind: drop
  target: removed
train:
  iterations: 500
  lr: 0.02
split:
  resample: true
seeds: 10
