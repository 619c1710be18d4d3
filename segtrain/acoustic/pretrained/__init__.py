"""Frames from a pretrained speech encoder, and their projection to a few columns beside a front end's.

Importing `networks` or `encoder` brings transformers and torch, and `hub` huggingface_hub. The others are quick.
"""
