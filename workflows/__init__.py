"""The scripting API: one function for each command."""
