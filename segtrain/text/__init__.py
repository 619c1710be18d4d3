"""Text: transcripts as people type them, scripts, and how words are pronounced."""
