"""The non-generative systems, one file each, and the parts that they share."""
