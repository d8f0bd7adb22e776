"""What an agent keeps between episodes: the interface, its store, and a bundle's stores. None of it needs Inspect."""
