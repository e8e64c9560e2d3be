-- The selected records, in the order of their files.
select * exclude (source_id, row_id, in_scope) from selected order by source_id, row_id
