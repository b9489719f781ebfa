"""The one training loop, with its augmentation, schedules and scoring."""
