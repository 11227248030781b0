"""The large-sample theory: how risk responds to a change of score, and the constant that follows."""
