"""Records to values. Each folder answers one question, and uses only those above it. `reports` has the words.

counts/      How many? Rates, suspected truncations and unrecognized reasons, counted in SQL.
calls/       Which calls? Each route's calls as arrays, and the slices that they fall into.
incidents/   What changed, when and why?
caps/        What cap?
findings/    What must a reader be told of the data and the rates, and is it waived?
gateway/     Did the gateway act safely?
problems/    What needs attention, and what became of last week's problems?
setup/       Which field of a log holds what?
"""
