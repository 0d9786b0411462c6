"""Walking a route: retries, time limits, rests and streams."""
