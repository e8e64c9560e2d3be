-- How each layout of file is read.

-- query: csv
-- The rows of CSV files that were rewritten with no header and no broken row.
select $source_ids[file_index::integer + 1] as "audit source id", *
from read_csv(
    $files, columns = $columns, delim = ',', quote = '"', escape = '"', new_line = '\n', header = false,
    auto_detect = false, hive_partitioning = false
)

-- query: spool
-- The calls that Python found, with the text fields in $columns.
from read_json(
    $spool, format = 'newline_delimited', compression = 'uncompressed', columns = $columns, records = true,
    hive_partitioning = false
)

-- query: strict
-- The rows of a batch. DuckDB takes the keys from its first row, the plan's template, and fails on any other key at any
-- depth, and on a damaged line. It does that only for a single file, and only if every column is used. This is not
-- documented, so each plan is first tried on a row that must fail.
select coalesce("audit source"::integer, $source_id, error('a row has no source')) as "audit source id", *
from read_json(
    $files, format = 'newline_delimited', compression = 'uncompressed', records = true, sample_size = 1,
    map_inference_threshold = -1, hive_partitioning = false
)
where "audit source" is distinct from 'VARCHAR'

-- query: tolerant
-- The rows of a batch, or the items of arrays, with the keys in $columns as text. A damaged line gives nulls.
-- The second column is true for a row with another key, or with one key twice. $key_lists are known to have neither.
select
    coalesce("audit source"::integer, $source_id, $source_ids[file_index + 1], error('a row has no source')) as "audit source id",
    case
        when list_contains($key_lists::varchar[][], "audit keys") then false
        else not list_has_all(json_keys($columns), "audit keys") or list_unique("audit keys") < len("audit keys")
    end as "audit has other keys",
    * exclude (file_index)
from (
    select file_index::integer as file_index, json_keys(json) as "audit keys", unnest(json_transform(json, $columns))
    from read_json_objects($files, format = $layout, compression = $codec, ignore_errors = true, hive_partitioning = false)
)
where "audit source" is distinct from 'VARCHAR'

-- query: structures
-- The distinct structures of the JSON texts in $examples, less the members that $patch removes.
select distinct structure_of(text, $patch) as structure from (select unnest($examples::json::varchar[]) as text)

-- query: names_given
-- The names that $selects give to a value, as DuckDB parses them. One row.
select list(distinct atom ->> '$') as names
from (select unnest($selects::varchar[]) as text), json_tree(json_serialize_sql(text))
where key in ('alias', 'key')

-- query: parquet
-- The rows of Parquet files that share one schema.
select $source_ids[file_index::integer + 1] as "audit source id", *
from read_parquet($files, hive_partitioning = false)

-- query: parquet_columns
-- One row per column of $file.
describe from read_parquet($file, hive_partitioning = false)

-- query: parquet_documents
-- The rows of $file, as JSON.
select to_json(document) from read_parquet($file, hive_partitioning = false) as document

-- query: sqlite_tables
-- For SQLite, not DuckDB: the names of its own tables. Views and search indexes only repeat their rows.
select name
from sqlite_master as own
where type = 'table' and rootpage > 0 and name not glob 'sqlite_*' and not exists (
    select 1 from sqlite_master as search
    where search.type = 'table' and search.rootpage = 0
        and substr(own.name, length(search.name) + 1) in ('_content', '_data', '_idx', '_docsize', '_config')
        and substr(own.name, 1, length(search.name)) = search.name
)
order by name

-- query: mlflow_spans
-- For SQLite: MLflow's spans, each with what its other tables say of the trace.
select spans.*, tags.pairs as tags, metadata.pairs as trace_metadata
from spans
left join (select request_id, json_group_object(key, value) as pairs from trace_tags group by request_id) as tags
    on tags.request_id = spans.trace_id
left join (
    select request_id, json_group_object(key, value) as pairs from trace_request_metadata
    where key in ('mlflow.trace.user', 'mlflow.trace.session') or key not like 'mlflow.%'
    group by request_id
) as metadata on metadata.request_id = spans.trace_id
order by spans.rowid

-- query: try_pattern
-- Fails if $pattern is no regular expression.
select regexp_matches('', $pattern)

-- query: try_time_format
-- Fails if $time_format is no strptime format.
select try_strptime('', $time_format)

-- query: stage
-- Write the loaded records, which hold no log text, to $file.
-- A row group here can overshoot by 2,047 rows, and must still fit one of the store's, which holds 122,880.
-- Otherwise the store gains a sliver after each, and merges them on closing, which writes the table a second time.
copy ({records})
to $file (format parquet, compression uncompressed, row_group_size 120000, write_bloom_filter false, dictionary_size_limit 2000)

-- query: event_times
-- Each of $texts as seconds since 1970, or null if it is no time or an ambiguous one.
select [if(date_order(text) >> 62 = 0, epoch(as_time(text, try_time(text))), null) for text in $texts::varchar[]] as seconds;
