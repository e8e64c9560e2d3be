-- How many records are selected, and the id of one? One row.
select count(*) as records, arg_min(request_id, row_id) as example from selected
