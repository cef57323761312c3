"""Makes a float model smaller: find its layers, calibrate, rewrite, measure. Private."""
