# Trains a phone model for any language from nothing, on a corpus with a language column. It made the built-in model.
# Like a settings file of your own, it holds only what differs from the defaults in docs/settings.md.
task: aligner

aligner:
  from_scratch: true
  phones: true
  states: 3

model:
  width: 192
  kernels: [5, 3]
  dilations: [1, 2, 4, 8, 1, 2, 4]

train:
  epochs: 96              # of an hour of speech each
  batch_size: 12
  learning_rate: 0.003
  weight_decay: 0.05
  averaging: 0.03
  checkpoint_seconds: 120

augment:
  degrade: 0.6            # rooms, noise, cross-talk and telephones
  warp: 0.25              # as far as children's formants
  band_mask: 0.08
  cepstrum_mask: 0.03
  noise: 0.15
