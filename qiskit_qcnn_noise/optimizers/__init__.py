"""Update rules and the training loop."""
