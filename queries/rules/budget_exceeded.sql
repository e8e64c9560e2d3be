-- fires: an attempt started after the action's deadline or token budget was used up
-- needs: action_scope deadline_ms|token_budget
-- undecided: timestamp or token counts
-- fix: Check the time and tokens left before each attempt, and degrade when either is gone.
with spending as (
    select
        row_id,
        step,
        spent_units,
        first_value(deadline_ms) over in_order as deadline,
        first_value(token_budget) over in_order as budget,
        (epoch_us(timestamp) - first_value(epoch_us(timestamp)) over in_order) / 1e3 as elapsed_ms,
        sum(spent_units) over earlier as spent_before,
        bool_or(coalesce(input_units, output_units) is null and is_generation) over earlier as some_unknown
    from steps
    window in_order as (partition by action_scope order by step),
        earlier as (partition by action_scope order by step rows between unbounded preceding and 1 preceding)
)

select
    row_id,
    (deadline is not null and elapsed_ms >= deadline)
        or (budget is not null and (spent_before >= budget or if(some_unknown, null, false))) as broken,
    spent_units as wasted_units
from spending
where step > 1 and coalesce(deadline, budget) is not null
