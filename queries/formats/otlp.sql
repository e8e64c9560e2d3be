-- OTLP JSON, as a collector or Tempo writes it, unpacked to the flat spans that spans.sql reads.
-- One row per span; a document with none stays as one row, to be counted.
with resources as (
    select source_id, is_empty, list_filter(flatten(list_transform(
        from_json(coalesce(document -> 'resourceSpans', document -> 'batches', document -> '$.trace.resourceSpans'), '[{
            "resource": {"attributes": "JSON"},
            "scopeSpans": [{"spans": ["JSON"]}],
            "instrumentationLibrarySpans": [{"spans": ["JSON"]}]
        }]'),
        lambda batch: list_transform(
            flatten(list_transform(coalesce(batch.scopeSpans, batch.instrumentationLibrarySpans), lambda s: s.spans)),
            lambda span: {span: span, resource: batch.resource.attributes}
        )
    )), lambda found: found is not null) as listed
    from lines
),

spans as (
    select
        source_id,
        is_empty,
        unnest(if(len(listed) > 0, listed, [null])) as found,
        unnest(range(greatest(len(listed), 1))) = 0 as opens_row
    from resources
)

select
    source_id,
    is_empty,
    opens_row,
    json_merge_patch(found.span, json_object(
        'attributes', attribute_object(found.span -> 'attributes')::json,
        'resource', attribute_object(found.resource)::json
    )) as document
from spans
