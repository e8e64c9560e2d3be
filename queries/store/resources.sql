-- What would the engine take of this machine or container? One row.
select
    current_setting('threads') as threads,
    parse_formatted_bytes(current_setting('memory_limit')) as memory_bytes
