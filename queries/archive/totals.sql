-- How many distinct records does a settled store hold, and over what time? One row.
select count(*) as records, min(timestamp) as first_seen, max(timestamp) as last_seen from records where not is_copy
