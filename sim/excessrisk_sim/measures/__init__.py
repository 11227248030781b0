"""What is measured of a fitted rule, over the population."""
