"""From a study file or a dict to frozen, validated cases."""
