"""The alignment folder: reading it, writing new results into it, the user's edits, and the exports."""
