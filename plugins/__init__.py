"""The built-in plugins. They use the public API alone and register as anyone's would."""
