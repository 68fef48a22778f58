"""A scenario, run: trained, walked through a network, scored and reported."""
