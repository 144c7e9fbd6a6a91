"""What shapes a key: its spelling, its words, its network, and the part that a pattern extracts."""
