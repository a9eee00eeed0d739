"""Other projects' interfaces. Each one only translates to and from an `Episode`."""
