"""The trainer, the losses and the checkpoints."""
