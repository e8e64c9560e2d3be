-- What a rule's SELECT is run inside. $sequences and $steps name the stored rows of those macros.
with sequences as not materialized (from query_table($sequences)),
    steps as not materialized (from query_table($steps)),
    attempts as not materialized (from attempts($scope, $sequences))
