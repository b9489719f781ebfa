"""What coordinator and worker both need: their protocol, the queue and the training process."""
