"""Ways to see into a session: its log, profiles and dumps."""
