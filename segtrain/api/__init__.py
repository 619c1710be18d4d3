"""Models and datasets as Python programs see them. `segtrain/__init__.py` exports the public names."""
