"""Training on a GPU: several jobs at once, each replaying CUDA graphs on its own stream."""
