"""A history's open hour and day, the users that a day has seen, and the pieces of a stored tracker."""
