-- How many records in scope have a reason? One row.
select count(*) as records from scoped where has_reason
