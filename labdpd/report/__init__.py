"""HTML reports, with their tables and plots. Every metric comes from a lower layer."""
