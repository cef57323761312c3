"""Operators that resample images, or choose among what was found in them."""
