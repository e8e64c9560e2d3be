-- The candidates for `audit records`: every record of the action, or of the request's action, that was named.
create or replace temp view candidates as
with named as (
    select action_scope, row_id
    from scoped
    where action_scope = getvariable('action') or request_id = getvariable('request') or custom_id = getvariable('request')
)

from exportable
where action_scope in (select action_scope from named) or row_id in (select row_id from named)
