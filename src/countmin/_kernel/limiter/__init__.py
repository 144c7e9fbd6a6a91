"""A limiter's counts, in a file that several processes have mapped into memory."""
