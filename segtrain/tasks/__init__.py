"""Connects commands to tasks: the table of tasks, and the settings, models and frames that any of them needs."""
