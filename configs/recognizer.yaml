# Learns to transcribe: standard CTC on whole utterances.
# Like a settings file of your own, it holds only what differs from the defaults in docs/settings.md.
task: recognizer

model:
  kernels: [7, 3]         # convolutions in front of the blocks
  subsampling: 3          # one output every 30 ms; use 2 for speech with over 25 letters a second
  blocks: 4               # conformer blocks
  heads: 2
  dropout: 0.1

train:
  epochs: 110
  epoch_hours: null       # every epoch sees all the data
  batch_size: 12          # utterances of similar length, for each process
  learning_rate: 0.004
  weight_decay: 0.1

augment:
  noise: 0.3
  cepstrum_mask: 0.1
  band_mask: 0.1          # SpecAugment: two mel bands, each up to this share of the axis
  time_mask: 0.04         # SpecAugment: this share of the frames
  speed: 0.15             # up to 15% faster or slower
  warp: 0.15              # moves the formants, as another vocal tract would

decode:
  unknown_penalty: null   # for a word outside the word list; null goes by how often the training text has a new word
  letter_weight: 0.4      # of n-grams of letters, which spell such words
