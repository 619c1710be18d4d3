# Finds words and their recurring types in audio alone.
# Like a settings file of your own, it holds only what differs from the defaults in docs/settings.md.
task: discovery

model:
  kernels: [3, 5]
  dropout: 0.2

train:
  epochs: 4               # more would also learn the mistakes of the first cuts
  learning_rate: 0.003
  weight_decay: 0.05

augment:
  noise: 1
  cepstrum_mask: 0

decode:
  word_bonus: 0           # above 0 cuts more and shorter words, and below 0 fewer
