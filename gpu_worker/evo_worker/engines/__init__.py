"""The ways to take a training step: eager torch, CPU kernels and CUDA graphs."""
