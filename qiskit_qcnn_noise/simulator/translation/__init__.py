"""From gates and noise to the simulator's few operations."""
