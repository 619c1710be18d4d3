"""Corpora in their various layouts, and the dataset of frames and word segments that is made from one."""
