"""What the tests, the benchmarks and the GPU check share."""
