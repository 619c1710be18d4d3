# What the segmenter preset changes when there is a pretrained encoder.
model:
  kernels: [3, 5, 5, 5]   # the encoder's frames hold their context already

augment:
  noise: 0.7
