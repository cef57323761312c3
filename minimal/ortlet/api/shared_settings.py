"""What an application has set for the whole process. A session takes these if its options ask it to."""

keep_memory = True
memory_limit = 0  # 0 leaves the default
threads = 0
