"""Turns an alignment into clips of sentences to train on. `writers/training_sets.py` has the formats."""
