"""One module for each training method. Each has `make_task(settings)`."""
