-- Give the numbered rows of a bundle, loaded as $source_id, back to the files in $parts.
update records
set source_id = located.source_id, position = located.position
from (
    select loaded.row_id, parts.source_id, loaded.position - parts.rows_before as position
    from (select rowid as row_id, position from records where source_id = $source_id) as loaded
    asof join (
        select unnest(from_json($parts, '[{"source_id": "INTEGER", "rows_before": "BIGINT"}]'), recursive := true)
    ) as parts on loaded.position > parts.rows_before
) as located
where records.rowid = located.row_id
