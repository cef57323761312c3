"""What operators are written against: the plan builder and the operator registry."""
