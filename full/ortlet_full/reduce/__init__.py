"""Cuts ortlet's sources down to what some operators need. Private.

The operators lead to Python statements, by their imports and names. Those lead to the native parts, as manifest.toml
declares. setup.py runs this package from ortlet's sdist, before there is an ortlet, so it uses the standard
library alone.
"""
