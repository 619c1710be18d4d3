"""The versions of each TextGrid, by which an older copy is recognised, merged or undone."""
