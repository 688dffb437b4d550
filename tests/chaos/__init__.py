"""The chaos test: load and faults on three nodes, and a checker that compares what clients saw with what happened."""
