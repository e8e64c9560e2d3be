-- One row per key.
select key, value from meta
