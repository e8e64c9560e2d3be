-- One row per label that any record has.
select distinct unnest(map_keys(labels)) as name from records order by name
