-- Record the sources in $sources, a JSON array of audit.model.Source.
insert into sources
select details ->> 'source_id', details ->> 'name', details ->> 'format', details ->> 'head', details
from (select unnest($sources::json::json[]) as details)
