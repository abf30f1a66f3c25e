"""The Matplotlib plots of the reports."""
