"""Operators that change where elements are, and not what they are. Most make a view and no step."""
