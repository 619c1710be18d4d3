"""Acoustic models: our own encoder, pretrained encoders, and the file in which a model is kept."""
