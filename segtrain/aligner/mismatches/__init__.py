"""Finds where a transcript and its audio disagree: words that are not said, and speech that is not written."""
