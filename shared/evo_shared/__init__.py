"""What coordinator and worker both need: architectures, jobs, datasets and the queue."""
