"""Speed and accuracy beside the alternatives. Run with `make bench`."""
