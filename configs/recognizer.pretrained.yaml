# What the recognizer preset changes when there is a pretrained encoder.
model:
  width: 256
  kernels: [5, 1]
  blocks: 0               # the encoder has done the attending
  dropout: 0.3

train:
  epochs: 60
  batch_size: 8

augment:
  noise: 1                # with less, the network memorises a small corpus before it has learnt its letters
