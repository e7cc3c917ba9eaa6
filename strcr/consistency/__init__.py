"""The paper's framework. `objective.py` puts its parts together."""
