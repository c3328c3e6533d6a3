# The Graph-CAE paper's ablation of tracked weights, cut to three epochs.
data:
  name: mnist
model:
  name: graph_cae
noise:
  rate: 0
train:
  iterations: 528
  eval_every: 528
seeds: 3
compare:
  model.tracked_weights: [10, 30, 60]
