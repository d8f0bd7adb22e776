"""Seeds that evolve against a scaffold. `breeding.py` is the place to start reading."""
