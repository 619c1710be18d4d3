# What the aligner preset changes when there is a pretrained encoder.
model:
  kernels: [3, 1]         # the encoder's frames hold their context already

train:
  epochs: 6
