"""Learning while listening: the centre improves its model from speech, and notices nodes that have
changed."""
