# Learns where words begin and end from a dataset's word times, to cut audio that has no transcript.
# Like a settings file of your own, it holds only what differs from the defaults in docs/settings.md.
task: segmenter

model:
  kernels: [5, 7, 7, 7]   # MFCCs need a wide view
  dropout: 0.2

train:
  learning_rate: 0.003
  weight_decay: 0.05

augment:
  noise: 0.5
  cepstrum_mask: 0.1

decode:
  word_bonus: 0           # above 0 cuts more and shorter words, and below 0 fewer
