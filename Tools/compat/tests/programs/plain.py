from checkpoint import checkpoint

checkpoint("plain")
