"""The user's edits: finding them in the files, saving the editor's, and carrying them over to a new alignment."""
