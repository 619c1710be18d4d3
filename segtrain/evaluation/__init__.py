"""Scores against a reference: word edges, cuts and error rates."""
