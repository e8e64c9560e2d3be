-- What already happened to the actions on the re-run list? One row.
select
    count(*) filter (where reached_user) as "already reached the user",
    count(*) filter (where ran_tool) as "already ran a tool",
    count(*) filter (where from_cache) as "came from a cache, which needs purging first"
from selected
