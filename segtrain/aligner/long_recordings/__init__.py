"""Finds roughly where the words of a long recording lie, and cuts it into chunks that are timed like utterances."""
