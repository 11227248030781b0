"""The laws of the classes, and the problem that they pose with a cost."""
