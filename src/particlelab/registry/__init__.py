"""Models by name: their presets, training runs, storage and format migration."""
