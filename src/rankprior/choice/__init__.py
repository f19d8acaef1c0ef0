"""Which of two rated items people pick."""
