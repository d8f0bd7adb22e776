"""The user's own tasks. `recorded` is all that a bundle needs, and runs none of their code."""
