"""Errors that reach the user as one sentence, never as a traceback."""


class WorkbenchError(Exception):
    """Something the user can put right. The message names the file or option, and the cause."""


class PluginError(WorkbenchError):
    """A plugin is absent, or broke its contract. The message names it."""


class Cancelled(Exception):
    """Raised from a progress callback to stop the work that called it."""
