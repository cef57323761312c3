"""Builds wheels from ortlet's sources."""
