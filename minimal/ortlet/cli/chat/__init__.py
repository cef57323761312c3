"""What `ortlet chat` does. It needs the extra `chat`, and is imported only when the command runs."""
