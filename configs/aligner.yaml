# Learns word times from recordings and transcripts. This is the default.
# Like a settings file of your own, it holds only what differs from the defaults in docs/settings.md.
task: aligner

train:
  settled_ms: 1.5         # trains only as many epochs as the word edges need; null trains all
