"""How a score reads. A result stores this, so that its report needs no metric's code."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    title: str
    greater_is_better: bool = True
    is_percentage: bool = True
    has_units: bool = False  # so that it may be of any size

    @property
    def sign(self) -> int:
        """Times this, a better score is a greater one."""
        return 1 if self.greater_is_better else -1

    def text(self, score: float | None) -> str:
        """Such as "91.2%" or "0.164"; and nothing for None."""
        if score is None:
            return ""
        return self.number(score) + ("%" if self.is_percentage else "")

    def number(self, score: float) -> str:
        if self.has_units:
            return in_figures(score)
        return f"{100 * score:.1f}" if self.is_percentage else f"{score:z.3f}"

    def span(self, interval: dict[str, float]) -> str:
        return f"{self.text(interval['low'])} to {self.text(interval['high'])}"

    def difference(self, interval: dict[str, float]) -> str:
        """A paired difference, with enough digits to tell its interval's ends apart."""
        if self.has_units:
            score, low, high = (f"{interval[key]:+.3g}" for key in ("score", "low", "high"))
            return f"{score} ({low} to {high})"
        return self._in_decimals(interval)

    def _in_decimals(self, interval: dict[str, float]) -> str:
        factor, least_digits = (100, 1) if self.is_percentage else (1, 3)
        score = factor * interval["score"]
        low = factor * interval["low"]
        high = factor * interval["high"]
        digits = least_digits
        while digits < least_digits + 3 and high - low < 2 * 10**-digits:
            digits += 1
        return f"{score:+.{digits}f} ({low:+.{digits}f} to {high:+.{digits}f})"


def in_figures(value: float) -> str:
    """A measure of any size, to three significant figures or else in whole numbers."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:z#.3g}"


PERCENT = Scale("share")
