-- The hash of each request id that occurs more than once.
create or replace temp table repeated_ids as
select hash(request_id) as id_hash
from records
where request_id is not null
group by id_hash
having count(*) > 1
