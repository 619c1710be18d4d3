task: aligner
corpus:
  format: auto
  tiers: []
  encoding: utf-8
  channel: null
  transcript_suffix: null
  speaker_from_name: null
  one_word: false
  verbatim: false
  speakers: null
  comments: true
  header_lines: null
  words: auto
text:
  punctuation: ''
  letters: ''
  units: []
  lexicon: null
  tone_digits: true
features:
  sample_rate: 16000
  window: hamming
  window_ms: 25.0
  hop_ms: 10.0
  filters: 26
  cepstra: 3
  low_hz: 0.0
  high_hz: null
  preemphasis: 0.97
  deltas: 0
  normalise: true
segments:
  max_frames: 100
  max_words: null
  resample_to: 4
  method: fourier
model:
  width: 128
  dropout: 0.2
  kernels:
  - 5
  - 3
  - 3
  subsampling: 1
  blocks: 0
  heads: 4
  embedding: 128
train:
  epochs: 30
  epoch_hours: 1.0
  seed: 0
  batch_size: 8
  learning_rate: 0.002
  schedule: constant
  weight_decay: 0.01
  averaging: 0.1
  validation: 0.06
  contrast: 1.0
  precision: auto
  triton: true
  checkpoint_seconds: 20.0
  tensorboard: false
augment:
  noise: 0.5
  cepstrum_mask: 0.15
  band_mask: 0.0
  time_mask: 0.0
  speed: 0.0
  warp: 0.0
aligner:
  states: null
  flat_start_rounds: 20
  scale: 0.3
  landmarks: true
  romanise: true
  corrected: null
decode:
  beam: 32
  order: 3
  weight: 0.35
  word_bonus: 1.0
  unknown_penalty: 12.0
  letter_weight: 0.0
  arpa: null
