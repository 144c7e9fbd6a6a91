"""A package, so that Spark stops when these tests end."""
