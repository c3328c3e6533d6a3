# The search for the strongest model of a citation graph, behind cora-best and citeseer-best.
data:
  name: cora
model:
  name: gnae
  tfidf: true
  structure: true
  similarity: true
noise:
  kind: drop
train:
  iterations: 500
  eval_every: 50
# As many training edges as under the usual split, and nearly all the rest for choosing.
split:
  val: 0.145
  test: 0.005
  resample: true
seeds: [101, 102]
search:
  space:
    noise.rate: {low: 0.05, high: 0.7, step: 0.05}
    noise.target: [removed, clean]
    model.decoder: [dot, mlp]
    model.latent: [64, 128, 256]
    model.hops: [1, 2, 3, 4]
    model.dropout: {low: 0.3, high: 0.9, step: 0.05}
    model.scale: {low: 0.8, high: 2.6, step: 0.2}
    train.lr: [0.001, 0.002, 0.005, 0.01, 0.02]
  scheduler: asha
  grace: 150
  trials: 60
  confirm: 0
  refit: false
