"""The supervised, killable training process that both farms feed."""
