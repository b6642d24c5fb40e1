"""Numerical building blocks that several methods share. Each exists once."""
