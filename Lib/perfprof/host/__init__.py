"""This machine: /proc, permissions, the terminal and the C module."""
