"""The papers' methods, beyond plain fine-tuning."""
