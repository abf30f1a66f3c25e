"""CPU time of the algorithms, the features and the bench commands."""
