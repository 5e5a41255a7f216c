"""The plain function behind each command."""
