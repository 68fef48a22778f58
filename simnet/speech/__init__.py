"""Dry speech for the simulator: the voices that come with roomprint, or a folder of the user's."""
