"""Compilation, small linear algebra, random draws, quadratic forms and Monte Carlo means."""
