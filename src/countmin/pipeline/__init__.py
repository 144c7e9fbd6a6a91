"""From a reader into a sketch. `passes` has the loop over rows as they are read, and `timeline` the one by time."""
