"""Every command's settings, as pydantic models. Flags, forms and the reference derive from them.

These modules load no numerical library, so that `dimred --help` is quick. A validator that must
know the methods imports them when it runs.
"""
