SELECT set_config('search_path', current_setting('outbox.search_path'), true)
