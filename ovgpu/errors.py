"""The one exception that users are meant to see."""


class OvgpuError(ValueError):
    """A fault in the user's input or set-up. The message names the file, cause and remedy."""
