"""One module per command, each with `command`. They import the rest of the product only when run."""
