"""From a manifest, files or folders to cases."""
