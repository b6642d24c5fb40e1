"""One reader for each file format. Each turns a `Request` into `Contents`."""
