"""Label formats. Each reader fills a draft, which is then checked against the images."""
