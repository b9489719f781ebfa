"""Training on a card: several jobs at once, each replaying CUDA graphs on its own stream."""
