"""Operators that rescale elements by statistics of their neighbours."""
