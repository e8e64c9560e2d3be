-- How many records of the sources in $source_ids are no copies? One row.
select count(*) as records from records where not is_copy and source_id in (select unnest($source_ids::integer[]))
