"""Circuits plus heads."""
