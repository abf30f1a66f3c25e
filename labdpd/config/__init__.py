"""Setup files: schema, loading, inheritance and sweeps. No module here accesses hardware."""
