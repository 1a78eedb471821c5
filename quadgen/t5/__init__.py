"""T5 itself: its weights and layers, the inference step and the training pass."""
