"""Internal: the command line. Each command imports its stage only when it runs, so that --help answers at once."""
