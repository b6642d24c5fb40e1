"""Every method as its plain dense formulas, sharing no code with the library."""
