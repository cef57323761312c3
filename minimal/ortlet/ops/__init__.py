"""From a node to steps. Private. After adding, renaming or moving an operator, run `make generate`."""
