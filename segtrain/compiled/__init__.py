"""Compiling small functions with numba, and keeping their machine code between runs."""
