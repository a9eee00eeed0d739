"""The formats of shops' exports, one file for each."""
