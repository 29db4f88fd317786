"""A profiled process: its files, its names, its switch and its frames."""
