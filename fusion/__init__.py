"""Takes, the room model, localisers, trackers and the centre."""
