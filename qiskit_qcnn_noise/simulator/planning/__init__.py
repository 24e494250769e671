"""The routes to a batch's values, and the choice among them."""
