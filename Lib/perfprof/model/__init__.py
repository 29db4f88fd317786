"""The profile and its views. Knows nothing of perf or of processes."""
