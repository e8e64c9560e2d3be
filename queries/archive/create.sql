-- What marks a DuckDB file as a store. Later keys: `settled` and `pruned_before`.
create table meta (key varchar not null, value varchar not null);
insert into meta values ('application', $application), ('schema_version', $version)
