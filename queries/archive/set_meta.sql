-- Set one key.
delete from meta where key = $key;
insert into meta values ($key, $value)
