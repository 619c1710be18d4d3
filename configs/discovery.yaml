# Finds words and their recurring types in audio alone.
# Copy it and keep the lines that you change: the rest come from the preset that `task` names.
task: discovery

model:
  width: 128
  kernels: [3, 5]
  dropout: 0.2

train:
  epochs: 4               # more would also learn the mistakes of the first cuts
  epoch_hours: 1          # a larger corpus is taken in turn, which bounds the time
  learning_rate: 0.003
  schedule: cosine
  weight_decay: 0.05

augment:
  noise: 1
  cepstrum_mask: 0

decode:
  word_bonus: 0           # above 0 cuts more and shorter words, and below 0 fewer
