# The Graph-CAE with the paper's settings on irregular MNIST, for ten epochs.
data:
  name: mnist
model:
  name: graph_cae
noise:
  rate: 0
train:
  iterations: 1760
  eval_every: 352
seeds: 3
