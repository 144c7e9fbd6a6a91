"""One rate limit for all the processes of a machine. It imports nothing but the standard library and countmin."""
