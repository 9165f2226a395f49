class Error(Exception):
    """Any failure of Ingot: a model that it refuses, a library that does not load, or a run that fails."""
