"""Selection of a sparse set of model terms."""
