"""The sparse method: it keeps the Pauli strings that matter, and bounds what it drops."""
