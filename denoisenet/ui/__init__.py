"""A local page on which to see and steer the result. It needs the `ui` extra."""

from denoisenet.ui.server import Server, launch

__all__ = ["Server", "launch"]
