# Learns to transcribe: standard CTC on whole utterances.
# Copy it and keep the lines that you change: the rest come from the preset that `task` names.
task: recognizer

model:
  width: 128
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
  schedule: cosine
  weight_decay: 0.1
  averaging: 0.1          # the saved weights average about the last tenth of the steps
  validation: 0.06        # held out, by speaker where there are speakers

augment:
  noise: 0.3
  cepstrum_mask: 0.1
  band_mask: 0.1          # SpecAugment: two mel bands, each up to this share of the axis
  time_mask: 0.04         # SpecAugment: this share of the frames
  speed: 0.15             # up to 15% faster or slower
  warp: 0.15              # moves the formants, as another vocal tract would

decode:
  beam: 32                # 1 decodes greedily
  order: 3                # of the n-grams counted in the training text
  weight: 0.35
  word_bonus: 1
  unknown_penalty: null   # for a word outside the word list; null goes by how often the training text has a new word
  letter_weight: 0.4      # of n-grams of letters, which spell such words
  arpa: null              # a language model to use in place of those n-grams
