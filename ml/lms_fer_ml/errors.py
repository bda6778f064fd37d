class InputError(ValueError):
    """Invalid user input. The message names the input and the reason, and is shown to the user."""
