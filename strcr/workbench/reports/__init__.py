"""Notebooks as self-contained HTML reports."""
