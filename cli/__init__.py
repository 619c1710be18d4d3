"""Internal: the command line, installed as segtrain_cli. Commands import their stage late, to keep --help quick."""
