"""Operators that pick elements by position."""
