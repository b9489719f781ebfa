"""What coordinators and workers say to each other through Redis."""
