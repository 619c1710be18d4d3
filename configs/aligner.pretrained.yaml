# What the aligner preset changes when there is a pretrained encoder.
model:
  kernels: [3, 1]         # the encoder's frames hold their context already
  dropout: 0.2

train:
  epochs: 6
  settled_ms: null        # its targets never move
  learning_rate: 0.002
  schedule: constant

augment:
  noise: 0.5
