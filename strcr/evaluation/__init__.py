"""Reading crops, scoring the readings, and the statistics of scores."""
