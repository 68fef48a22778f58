"""Many runs of one scenario, over a grid of its keys and seeds."""
