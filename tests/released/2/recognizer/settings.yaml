task: recognizer
corpus:
  format: auto
  tiers: []
  encoding: utf-8
  channel: null
  transcript_suffix: null
  speaker_from_name: null
text:
  punctuation: ''
  letters: ''
  units: []
  lexicon: null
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
  resample_to: 10
  method: fourier
model:
  width: 8
  dropout: 0.1
  kernels:
  - 3
  subsampling: 3
  blocks: 1
  heads: 2
  embedding: 4
train:
  epochs: 2
  epoch_hours: null
  seed: 0
  batch_size: 12
  learning_rate: 0.004
  schedule: cosine
  weight_decay: 0.1
  averaging: 0.1
  validation: 0.06
  contrast: 1.0
  precision: float32
  triton: true
  checkpoint_seconds: 20.0
  tensorboard: false
augment:
  noise: 0.3
  cepstrum_mask: 0.1
  band_mask: 0.1
  time_mask: 0.04
  speed: 0.15
  warp: 0.15
aligner:
  states: null
  flat_start_rounds: 20
  scale: 0.3
  corrected: null
decode:
  beam: 32
  order: 3
  weight: 0.35
  word_bonus: 1.0
  unknown_penalty: 12.0
  arpa: null
