"""cuML without a device."""


def install(monkeypatch):
    """Make `import cuml` give the stand-in until the test ends."""
