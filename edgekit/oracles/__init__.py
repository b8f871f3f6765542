"""Source models in their own runtimes, as references."""
