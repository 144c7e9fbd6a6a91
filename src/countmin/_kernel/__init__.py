"""Per-key loops, in Cython. Private: nothing here checks its arguments or words errors for users beyond keys and counts."""
