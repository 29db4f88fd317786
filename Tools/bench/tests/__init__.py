"""Run with ``python3 -m unittest discover -s Tools/bench/tests -t .``."""
