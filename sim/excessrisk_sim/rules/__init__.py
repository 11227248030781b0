"""What a fit gives: a batch of rules, each with a status."""
