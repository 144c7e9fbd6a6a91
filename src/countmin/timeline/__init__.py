"""Every question about time, for windows, histories and boards alike."""
