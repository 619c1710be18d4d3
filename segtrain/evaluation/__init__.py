"""Scores results against a reference. Only compare.py reads files, so training can use the other modules."""
