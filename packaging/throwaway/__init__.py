"""A throw-away node with a private containerd, for the quick start, the tests and the benchmarks."""
