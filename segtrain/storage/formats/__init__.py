"""Internal: one module for each file format that is read or written."""
