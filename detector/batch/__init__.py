"""Many images: workers, resuming, a cluster."""
