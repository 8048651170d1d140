import my_helpers
