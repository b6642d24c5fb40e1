"""The toolkit of reports: digests, figures, tables, and a page that opens offline."""
