"""Restores files and folders: what goes where, what is already done, and the work itself."""
