"""Measure what profiling support costs; see ``python3 -m Tools.bench -h``."""
