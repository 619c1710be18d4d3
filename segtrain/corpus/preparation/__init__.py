"""Makes a dataset from a corpus: frames in shards, then an index and word segments. `builder.py` runs the steps."""
