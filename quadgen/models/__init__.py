"""Trained models: their folders, where they are found, and the systems that they load as."""
