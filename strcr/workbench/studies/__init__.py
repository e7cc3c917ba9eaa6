"""Ablations: arms that differ in a setting, their tables and figures, and verdicts on claims."""
