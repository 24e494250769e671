"""The circuits of the models."""
