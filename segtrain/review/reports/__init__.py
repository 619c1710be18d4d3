"""What each report shows, and the verdict that it begins with."""
