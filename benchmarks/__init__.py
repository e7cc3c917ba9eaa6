"""Measurements. None of this runs in the tests or ships in the package."""
