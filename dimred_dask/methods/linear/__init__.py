"""Supervised linear methods: weighted ridge regression and the elastic net."""
