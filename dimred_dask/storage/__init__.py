"""Paths, manifests and locks: how a result is put on a disk or in an object store, whole."""
