"""Trains an aligner: a flat start with Gaussians, and then a hybrid network. phases.py gives the order."""
