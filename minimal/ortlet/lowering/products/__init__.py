"""Matrix products, and the packing of their weights."""
