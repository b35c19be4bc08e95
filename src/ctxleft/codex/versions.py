"""Version numbers that can be compared."""

import re


def version_numbers(name: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d{1,9}", name)[:3])
