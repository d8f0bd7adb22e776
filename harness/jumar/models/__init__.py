"""Model providers and prices."""
