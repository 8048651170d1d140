"""Render a Result. Each file format is a module with a render_report(result, lang) function."""
