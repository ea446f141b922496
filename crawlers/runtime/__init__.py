"""What every run has: arguments, the run's life, a scheduler, progress and signals."""
