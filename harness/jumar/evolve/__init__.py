"""The (1+1) champion chain. `loop.py` is the place to start reading."""
