"""Operators that slide a window over an image. They write channels last, and return that as a channels-first view."""
