"""The table of tasks, and what a command needs for whichever it is given: its settings, its model and its frames."""
