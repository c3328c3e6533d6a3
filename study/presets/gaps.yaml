# Fill the gaps and find the faults in your own readings: edgenoise run gaps data.signals=FILE
model:
  name: masked_cae
noise:
  kind: drop
  rate: 0  # for `train`, which searches nothing
train:
  metric: gap_mae
seeds: 1
search:
  space:
    noise.rate: [0.1]  # against its control, without noise
  confirm: 0  # one long run fills better than several short ones
