"""What runs on a Raspberry Pi: audio in, features, kernel rows and the node's end of the link."""
