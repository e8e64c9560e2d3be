-- A temporary table hides the stored one of the same name, and can be written to.
create temp table records as select * replace (false as is_copy) from records
