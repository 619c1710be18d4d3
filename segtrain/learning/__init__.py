"""Internal: the training loop, its objectives, and decoding."""
