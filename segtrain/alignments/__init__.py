"""Alignment folders: their layout, a reader, the writers, and the times that users have corrected."""
