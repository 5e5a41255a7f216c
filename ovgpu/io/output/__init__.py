"""What a command writes: its folder, tables and file names."""
