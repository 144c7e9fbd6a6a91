"""Time: the sliding window and the spike score."""
