# What the aligner preset changes when it adapts a wide network, such as the built-in model's.
train:
  settled_ms: 1.5         # trains only as many epochs as the amount of speech calls for; null trains all
  epochs: 8
  learning_rate: 0.001
  schedule: cosine

augment:
  noise: 0.3
