"""Tells where a talker is in a reverberant room."""
