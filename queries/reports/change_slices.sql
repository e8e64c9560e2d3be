-- Traffic and events before and after each change. One row per change, dimension and value.
-- Past a dimension's 40 largest values, and for values too rare to have a rate, the rest are pooled.
with cells as (
    select change, side, kind, max_output_units, labels, count(*) as n, count(*) filter (where is_event) as k
    from compared
    where side <> 'ramp'
    group by all
),

spread as (
    select change, side, n, k, unnest([
        {key: 'native_reason', value: native_reason},
        {key: 'model_alias', value: model_alias},
        {key: 'provider_family', value: provider_family},
        {key: 'max_output_units', value: max_output_units::varchar}
    ] || [
        {key: name, value: labels[name]}
        for name in (select coalesce(list(distinct name), []) from (select unnest(map_keys(labels)) as name from cells))
    ]) as part
    from cells join endings using (kind)
),

ranked as (
    select
        change,
        part.key as dimension,
        part.value as value,
        sum(if(side = 'before', n, 0)) as n_before,
        sum(if(side = 'after', n, 0)) as n_after,
        sum(if(side = 'before', k, 0)) as k_before,
        sum(if(side = 'after', k, 0)) as k_after,
        row_number() over (partition by change, dimension order by n_before + n_after desc, value) as place
    from spread
    group by change, part
)

select
    change,
    dimension,
    if(dimension = 'native_reason' or (place <= 40 and n_before + n_after >= 20), value, '(others)') as value,
    sum(n_before)::bigint as n_before,
    sum(n_after)::bigint as n_after,
    sum(k_before)::bigint as k_before,
    sum(k_after)::bigint as k_after
from ranked
group by all
order by all
