# Learns word times from recordings and transcripts. This is the default.
# Copy it and keep the lines that you change: the rest come from the preset that `task` names.
task: aligner

corpus:
  format: auto            # or folder, kaldi, librispeech, timit, ljspeech, table, nemo, audio
  tiers: []               # the TextGrid or ELAN tiers to read, where that is not clear
  encoding: utf-8         # for text files without a byte-order mark
  channel: null           # from 1; null mixes all channels
  speakers: null          # the labels that begin a transcript's turns, such as [INT, Ana]; null finds them
  header_lines: null      # at the top of a transcript; null finds them
  verbatim: false         # true takes all between spaces as words

text:
  punctuation: ""         # characters to ignore besides Unicode's punctuation
  letters: ""             # punctuation or digits that are letters in this spelling, such as '
  units: []               # letters that make one sound, such as [ng, ts]
  lexicon: null           # pronunciations in CMUdict or MFA format; gives a phone tier

features:
  sample_rate: 16000      # all audio is resampled to this
  window_ms: 25
  hop_ms: 10
  cepstra: 13
  deltas: 2               # orders of deltas

segments:
  max_frames: 100         # a longer word is clipped; prep prints the value that covers 99%
  max_words: null         # for each utterance; null keeps all
  resample_to: 32         # null pads with zeros in front instead
  method: fourier         # or linear, which does not blend a word's end into its start

model:
  width: 128
  kernels: [5, 3, 3]      # a narrow view keeps each frame's output about that frame
  dropout: 0

train:
  epochs: 30
  settled_ms: 1.5         # trains only as many of them as the word edges need; null trains all
  epoch_hours: 1          # a larger corpus is taken in turn, which bounds the time
  seed: 0
  batch_size: 8           # utterances, for each process
  learning_rate: 0.006
  schedule: cosine

augment:
  noise: 0.4              # keeps the encoder from memorising its own mistakes
  cepstrum_mask: 0.15

aligner:
  states: null            # for each letter; null takes 3 for fast speech and 4 for slow
  flat_start_rounds: 20
  scale: 0.3              # of the encoder's scores
  landmarks: true         # moves each edge to the acoustic change beside it
  corrected: null         # word times that you have corrected, to train on
