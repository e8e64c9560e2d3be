-- Before copies are marked afresh: a copy may have lost its original, and a source its oldest records.
update records set is_copy = false where is_copy;

update sources
set details = json_merge_patch(
    details, json_object('calls', (select count(*) from records where records.source_id = sources.source_id))
)
