"""What each command does, apart from its arguments and its printing, which are in cli/."""
