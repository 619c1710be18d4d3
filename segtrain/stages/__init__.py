"""Internal: what each command does, apart from the terminal."""
