"""Differential testing: seeded graphs that aim at the passes, compared with other ways to compute them.

See docs/internals/testing.md. `python -m differential --help` runs it, with tests/helpers on PYTHONPATH.
"""
