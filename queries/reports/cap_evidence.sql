-- The generations that say how long a route's answers want to be. A retry does not: it was chosen for its length.
create or replace temp view cap_evidence as
with first_attempts as (
    select route_index, min(fallback_attempt) as first_attempt from scoped group by route_index
)

select *, cause = 'output_cap' or coalesce(suspected, false) as is_cut
from judged join first_attempts using (route_index)
where in_scope and is_generation and not is_cached and not is_probe
    and coalesce(fallback_attempt = first_attempt, true)
