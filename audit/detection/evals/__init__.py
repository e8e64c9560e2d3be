"""Did truncation change an eval's result?"""
