-- Columns that a load needs to account for every row; a store never holds them.
alter table records add column is_call boolean;  -- null if nothing could be read from the row
alter table records add column opens_row boolean;  -- false for a row's second and later choices or spans
alter table records add column misread integer;  -- one bit per field of the wrong type: see casts.sql
