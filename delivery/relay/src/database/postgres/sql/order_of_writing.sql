CASE WHEN current_setting('track_commit_timestamp')::boolean THEN pg_xact_commit_timestamp(xmin) END NULLS FIRST,
    age(xmin) DESC, cmin::text::bigint, ctid
