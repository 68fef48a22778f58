"""A site: the folder that holds one room's settings, keys, takes, models and recordings."""
