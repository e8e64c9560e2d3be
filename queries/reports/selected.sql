-- The candidates that --state, --cause and --suspected keep.
set variable states = $states::varchar[];
set variable causes = $causes::varchar[];
set variable only_suspected = $suspected::boolean;

create or replace temp view selected as
from candidates
where (len(getvariable('states')) = 0 or list_contains(getvariable('states'), state))
    and (len(getvariable('causes')) = 0 or list_contains(getvariable('causes'), cause))
    and (not getvariable('only_suspected') or suspected)
