collect_ignore = ["release_1"]
