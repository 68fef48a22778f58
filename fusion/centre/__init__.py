"""The fusion centre: aligns the nodes' steps, tracks, and publishes."""
