"""The public benchmarks and their formats."""
