"""Launching, attaching, and the recording loop."""
