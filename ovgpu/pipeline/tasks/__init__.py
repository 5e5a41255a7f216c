"""What each command has the workers do: its part in reading, computing and finishing."""
