"""Training samples: their random streams, class sizes, moments and rows."""
