"""What every other package may use: element types, limits and the build's configuration."""
