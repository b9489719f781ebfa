"""The Celery daemon: one per device. It never imports torch; its training process does."""
