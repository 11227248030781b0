"""The methods that fit a rule to a sample. `table.py` lists them."""
