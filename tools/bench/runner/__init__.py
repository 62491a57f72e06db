"""Builds and runs the benchmark programs, judges their figures and writes them up."""
