"""From a user's text to a checked launch plan and its parameter space."""
