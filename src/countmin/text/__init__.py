"""Sizes, durations, times and zones as people write them; messages; and the escapes that keep text from acting."""
