-- How many groups are there? One row.
select count(*) as groups from groups
