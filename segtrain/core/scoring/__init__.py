"""Scores timed words, letters or phones against a reference."""
