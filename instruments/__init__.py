"""Drivers, the roles they fill, and the clock they wait on."""
