-- Run the user's $query once, so that a mistake in it shows before any output is written.
create temp table answer as from query($query)
