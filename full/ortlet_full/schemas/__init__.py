"""What is known about each operator: its parameters, types and shapes."""
