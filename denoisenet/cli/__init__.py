"""The `denoisenet` command. Each verb is a module with `define` and `run`."""
