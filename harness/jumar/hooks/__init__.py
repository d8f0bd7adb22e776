"""A scaffold's own Python: the sandbox that it runs in, and the four stages that a change to it takes."""
