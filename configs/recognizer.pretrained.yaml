# What the recognizer preset changes when there is a pretrained encoder. These values are not measured.
model:
  kernels: [5, 3, 3]
  blocks: 0               # the encoder has done the attending

train:
  epochs: 30
