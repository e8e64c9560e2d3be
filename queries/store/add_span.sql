-- A load that keeps only some fields has no `span` until it meets a trace.
alter table records add column if not exists span struct(trace varchar, id varchar, parent varchar, name varchar)
