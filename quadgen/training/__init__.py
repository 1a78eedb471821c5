"""Fine-tuning: a recipe, the examples and loss that it calls for, and one loop."""
