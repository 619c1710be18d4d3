"""Drafts by Whisper: it writes the text, and our aligner times the words and finds those that were invented.

drafting.py has the steps in order. Importing `model` brings transformers, which takes seconds.
"""
