"""What users look at in a browser: the editor and the reports."""
