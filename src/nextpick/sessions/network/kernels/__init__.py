"""Compiled loops. `common`, `lanes` and `rows` are what all of them are built from, and import no torch.

Each other file holds an operation that dominates a training step, with two forms behind one function: plain
torch, which runs on any device and is the specification, and a fused numba loop for the CPU.
"""
