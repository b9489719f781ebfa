"""Training on one CPU core without autograd: Numba kernels over NumPy arrays."""
