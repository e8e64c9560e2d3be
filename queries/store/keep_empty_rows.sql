-- In a log of nothing but reasons, a sound row with a null reason is a call. $source_id, $positions
update records set is_call = true where source_id = $source_id and position in (select unnest($positions))
