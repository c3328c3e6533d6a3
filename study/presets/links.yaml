# The missing links of your own graph: edgenoise run links data.edges=FILE
model:
  name: gnae
  latent: 64
  hops: 2
  tfidf: true
  structure: true
  similarity: true
noise:
  kind: drop
  target: removed
train:
  metric: recall@10
  iterations: 150
  eval_every: 50
seeds: 1
search:
  space:
    noise.rate: [0.2, 0.5]
    model.dropout: [0.0, 0.7]
  confirm: 3
