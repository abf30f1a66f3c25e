"""Built-in instrument drivers."""
