"""How a set lies in folders: which files are its labels, and which images and names go with them."""
