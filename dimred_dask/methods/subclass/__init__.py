"""Subclass methods: RSSDAIE, RSLDA, SSDA, SDA and L1-LDA."""
