"""What cap? `sizing` gives the one answer, `remedies` ties it to incidents, and `advice` adds its cost."""
