# Learns a vector for each word segment: standard CTC on its spelling, and a contrastive term.
# Copy it and keep the lines that you change: the rest come from the preset that `task` names.
task: words

model:
  width: 96
  kernels: [5, 3]
  blocks: 2               # conformer blocks
  dropout: 0.1
  embedding: 128          # the size of a word's vector

train:
  epochs: 30
  epoch_hours: 2          # of segment frames; larger datasets are taken in turn
  batch_size: 48          # words, each of which comes twice
  learning_rate: 0.003
  schedule: cosine
  weight_decay: 0.05
  validation: 0.06        # held out, by speaker where there are speakers
  contrast: 1             # the weight of the contrastive term beside CTC

augment:
  noise: 0.3
  cepstrum_mask: 0.05
  band_mask: 0.15
  time_mask: 0.03
  speed: 0.15             # moves a segment's edges and middle
  warp: 0.15
