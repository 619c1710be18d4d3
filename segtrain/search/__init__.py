"""Finds words in untranscribed audio, by their spelling or by a spoken example. It trains nothing of its own."""
