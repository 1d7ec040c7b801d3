"""What the numba kernels stand on: compilation, raw memory, and packed strings."""
