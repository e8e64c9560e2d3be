-- How many records were taken for copies on an id and a reason alone? One row.
select count(*) as records
from records
where is_copy and timestamp is null and output_units is null and input_units is null and request_id is not null
    and native_reason is not null
