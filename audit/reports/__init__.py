"""One module per question. Each takes loaded logs and returns a Report."""
