-- Rows that were counted as skipped or unreadable go no further.
delete from records where is_call is not true
