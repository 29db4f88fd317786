"""Helpers for the perf tests. Profiled programs import `probe` alone."""
