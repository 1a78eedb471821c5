"""Whole files: worker processes, ranks, Ray, and runs that can be resumed."""
