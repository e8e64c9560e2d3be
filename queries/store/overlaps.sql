-- Which files probably hold the same calls in a way that the rule for copies cannot prove?
-- One row per pair of formats that cover the same model and hours, and one if timed records with no id recur.
with covered as (
    select format, model_alias, epoch_us(timestamp) // 3600000000 as hour, min(name) as name
    from records join sources using (source_id)
    where not is_copy and timestamp is not null and $several_formats
    group by all
),

recurring as (
    select min(source_id) as one, max(source_id) as other, count(*) - 1 as extra
    from records
    where not is_copy and timestamp is not null and coalesce(request_id, '') = '' and $some_without_id
    group by timestamp, kind, input_units, output_units
    having one <> other
)

select 'formats' as basis, min(one.name) as one, min(other.name) as other, count(distinct hour) as count
from covered as one join covered as other using (hour)
where one.format < other.format
    and (contains(one.model_alias, other.model_alias) or contains(other.model_alias, one.model_alias))
group by one.format, other.format
union all
select 'records', min(one.name), arg_min(other.name, one.name), sum(extra)::bigint
from recurring
join sources as one on one.source_id = recurring.one
join sources as other on other.source_id = recurring.other
having count(*) > 0
order by all
