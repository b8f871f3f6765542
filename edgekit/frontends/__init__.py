"""Importers from each source format to the graph."""
