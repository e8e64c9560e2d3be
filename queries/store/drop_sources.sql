-- Forget the sources in $source_ids.
delete from records where source_id in (select unnest($source_ids));
delete from sources where source_id in (select unnest($source_ids))
