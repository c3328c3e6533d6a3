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
  iterations: 100
  eval_every: 50
seeds: 1
search:  # small, since the ranker sets the score and the autoencoder's settings hardly move it
  space:
    noise.rate: [0.2, 0.5]
    model.dropout: [0.0, 0.6]
  confirm: 3
resources:
  concurrency: 1  # the trials share one ranker, which each of Ray's workers would fit again
