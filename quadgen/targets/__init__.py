"""From one template declaration: the writer of targets, their parser, and the decoder's grammar."""
