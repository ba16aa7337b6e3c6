"""A frozen pretrained network as a representation. It needs the extra `network`."""
