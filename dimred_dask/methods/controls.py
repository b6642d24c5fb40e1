"""The method that is only a control: it shows what any features would score."""

CONTROL = "random"


def is_control(name: str) -> bool:
    """Of a method's name, or a chain's."""
    return CONTROL in name.split("+")
