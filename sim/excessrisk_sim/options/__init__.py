"""The YAML document, and the kinds of value that it holds."""
