# Learns where words begin and end from a dataset's word times, to cut audio that has no transcript.
# Copy it and keep the lines that you change: the rest come from the preset that `task` names.
task: segmenter

model:
  width: 128
  kernels: [5, 7, 7, 7]   # MFCCs need a wide view
  dropout: 0.2

train:
  epochs: 30
  epoch_hours: 1          # a larger corpus is taken in turn, which bounds the time
  learning_rate: 0.003
  schedule: cosine
  weight_decay: 0.05

augment:
  noise: 0.5
  cepstrum_mask: 0.1

decode:
  word_bonus: 0           # above 0 cuts more and shorter words, and below 0 fewer
