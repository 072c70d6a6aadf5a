"""The PIA-GNN network, and what the neural baselines share with it."""
