"""The conversion from end to end, and the check of its result."""
