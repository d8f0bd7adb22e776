"""One verdict on two systems: from finished runs, or by running two scaffolds through the gate."""
