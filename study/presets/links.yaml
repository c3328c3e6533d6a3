# A good first search for missing links in your own graph: edgenoise run links data.edges=FILE
model:
  name: gnae
  latent: 64
  structure: true
  similarity: true
train:
  iterations: 300
  eval_every: 25
  patience: 4
seeds: 2
search:
  space:
    noise.kind: [drop, swap]
    noise.target: [removed, noisy]
    noise.rate: {low: 0.05, high: 0.7}
    model.decoder: [dot, mlp]
    model.hops: [1, 2, 3]
    model.dropout: {low: 0.0, high: 0.9}
    model.tfidf: [false, true]
    train.lr: {low: 0.002, high: 0.03, log: true}
  scheduler: asha
  trials: 30
  confirm: 5
