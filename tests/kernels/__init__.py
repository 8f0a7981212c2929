"""Every kernel, on every back end, against a plain NumPy statement of what it must do."""
