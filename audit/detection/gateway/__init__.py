"""Did the gateway act safely?"""
