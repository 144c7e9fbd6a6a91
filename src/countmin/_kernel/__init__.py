"""Per-key loops, in Cython. Private: the public classes check sizes and shapes before they call in."""
