"""Scores results against a reference.

compare_times.py and compare_transcripts.py read the two sides for `segtrain evaluate`. The other modules compute the
figures and read no files, so training uses them too.
"""
