"""Files in, plain data out: runs, designs, calibrations, objects and materials."""
