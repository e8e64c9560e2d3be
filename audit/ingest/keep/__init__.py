"""Records into a store: stage each share, merge it, prune."""
