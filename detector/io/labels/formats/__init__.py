"""From one file's content to a draft. No reader looks for another file."""
