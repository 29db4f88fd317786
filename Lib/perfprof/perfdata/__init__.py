"""Reading the files that perf writes."""
