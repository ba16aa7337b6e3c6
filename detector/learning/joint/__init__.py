"""Learning all classes together, as convex problems on a frozen feature map."""
