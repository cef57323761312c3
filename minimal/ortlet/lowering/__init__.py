"""What several families of operators share. Nothing here defines an operator."""
