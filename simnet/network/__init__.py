"""The wire between nodes and their centre, emulated: delay, loss, stalls and timed events."""
