"""The operations that dominate a training step.

Each file has one public function with two forms behind it: plain torch, which runs on any device and
is the specification, and a fused numba loop for the CPU.
"""
