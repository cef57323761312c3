"""Operators that real models seldom use. These alone may use NumPy."""
