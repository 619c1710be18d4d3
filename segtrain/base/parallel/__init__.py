"""Work shared among processes and among threads."""
