# The winner of gnae-search on Cora, over ten splits that the search did not see.
data:
  name: cora
model:
  name: gnae
  latent: 64
  scale: 2.2
  dropout: 0.7
  tfidf: true
  decoder: mlp
  structure: true
  similarity: true
  isolation: true
noise:
  rate: 0.7
  kind: drop
  target: removed
train:
  iterations: 500
  lr: 0.02
split:
  resample: true
seeds: 10
