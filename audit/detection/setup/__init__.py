"""Which field of a log holds what?"""
