"""Tables as people save them: where the header is, and which columns hold the numbers."""
