"""The passes that find exact counts in fixed memory, and the keys that they have found."""
