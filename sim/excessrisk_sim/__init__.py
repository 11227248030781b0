"""The simulation stage: from a study file to stored replicates.

The functions meant for users are in `excessrisk`.
"""

__version__ = "0.1.0"
