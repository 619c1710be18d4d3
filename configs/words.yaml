# Learns a vector for each word segment: standard CTC on its spelling, and a contrastive term.
# Like a settings file of your own, it holds only what differs from the defaults in docs/settings.md.
task: words

model:
  width: 96
  kernels: [5, 3]
  blocks: 2               # conformer blocks
  dropout: 0.1

train:
  epoch_hours: 2          # of segment frames; larger datasets are taken in turn
  batch_size: 48          # words, each of which comes twice
  learning_rate: 0.003
  weight_decay: 0.05

augment:
  noise: 0.3
  cepstrum_mask: 0.05
  band_mask: 0.15
  time_mask: 0.03
  speed: 0.15             # moves a segment's edges and middle
  warp: 0.15
