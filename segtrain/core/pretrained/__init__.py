"""Frames from a pretrained speech encoder, and their projection to a few columns beside a front end's.

Only `networks` imports transformers, only `hub` huggingface_hub, and only `networks` and `encoder` torch.
"""
