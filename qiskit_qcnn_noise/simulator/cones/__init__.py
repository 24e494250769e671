"""Dropping what cannot affect a measurement."""
