"""What changed? `analysis` leads the way.

`change_points` scans one series. `rate_rises` and `lowered_caps` propose `episodes`, and `ends` says which are over.
`causes` explains each, `pooling` joins stages and routes, and `measures` makes the `Incident`. `timeline` lists every
step of a rate, and `at_a_time` tests one that the user names.
"""
