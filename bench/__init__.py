"""The benchmark: countmin beside its peers, in one run. `python -m bench --help` says how to run it."""
