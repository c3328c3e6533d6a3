"""Reconstructing signals on a graph: the Graph-CAE's task."""
