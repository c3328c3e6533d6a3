# The Graph-CAE paper's ablation of the second block's filters, cut to three epochs.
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
  model.filters2: [10, 20, 60]
