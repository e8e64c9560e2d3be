-- Fields that follow from another value. Each query is named for that value, and is part of a load only if the log
-- has it, since even a column of nulls takes time to store. `earlier` is the step before.

-- query: error_message
-- A truncation that was reported as an error is a truncation. OpenAI's length error also prints the usage.
-- The pattern is LIMIT_ERROR, of audit/endings/bodies/errors.py.
select * exclude (limit_error) replace (
    if(limit_error is not null, 'limit', ending_hint) as ending_hint,
    coalesce(input_units, nullif(regexp_extract(limit_error, 'prompt_tokens=(\d+)', 1), '')) as input_units,
    coalesce(output_units, nullif(regexp_extract(limit_error, 'completion_tokens=(\d+)', 1), '')) as output_units
)
from (select *, if(regexp_matches(error_message, getvariable('limit_error')), error_message, null) as limit_error from earlier)

-- query: thought_units
-- Gemini counts thoughts apart from the output.
select * replace (
    plus(output_units, thought_units) as output_units,
    coalesce(thought_units, reasoning_units) as reasoning_units
)
from earlier

-- query: total_units
-- Reasoning that only the total counts is part of the output.
select * replace (
    with_reasoning(model_alias, total_units, input_units, output_units, reasoning_units) as output_units,
    reasoning_of(model_alias, total_units, input_units, output_units, reasoning_units) as reasoning_units
)
from earlier

-- query: duration
-- A duration counts only with its unit, as in 900ms or 1.5s.
select * replace (
    coalesce(latency_ms, case
        when suffix(duration, 'ms') then try_cast(duration[:-3] as double)
        when suffix(duration, 's') then 1e3 * try_cast(duration[:-2] as double)
    end::varchar) as latency_ms
)
from earlier

-- query: sample_weight
-- Speech models log a rate of the same name.
select * replace (unless_audio(sample_weight) as sample_weight) from earlier

-- query: token_count
-- A bare count may be the total. So it is taken for the output only where nothing else tells of the response, and all
-- that can be learnt is whether the counts pile up at a limit.
select * replace (
    if(coalesce(output_units, input_units, max_output_units, native_reason) is null
        and try_cast(token_count as integer) > 0, token_count, output_units) as output_units
)
from earlier

-- query: eval_task
-- An eval's task is its route. Under the same names, other logs keep a job's id or a prompt.
select * replace (
    coalesce(route_id, case when coalesce(score, custom_id) is not null and length(eval_task) <= 60
        and regexp_full_match(eval_task, '[\pL\pN_./:|+-]+') then eval_task
    end) as route_id
)
from earlier
