-- One row per source, oldest first.
select details from sources order by source_id
