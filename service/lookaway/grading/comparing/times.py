"""Compares times of day, and dates."""

from lookaway.grading.comparing.findings import SAME, Finding, differs, unsure
from lookaway.grading.values.kinds import Date, Time


def compare_times(key: Time, given: Time) -> Finding:
    hours = 24 if key.knows_half and given.knows_half else 12
    if (key.hour % hours, key.minute, key.second) != (
        given.hour % hours,
        given.minute,
        given.second,
    ):
        if not key.knows_half and key.hour * given.minute == key.minute * given.hour and key.minute:
            return unsure("It is another time, but the same ratio. Give the `question`.")
        return differs("It is another time than the key's.")
    if key.knows_half and not given.knows_half and not 0 < key.hour < 12:
        return unsure("It does not say whether it is morning or afternoon.")
    if given.knows_half and not key.knows_half and key.hour > 9 and given.hour != key.hour:
        return unsure("The key does not say whether it is morning or afternoon.")
    return SAME


def compare_dates(key: Date, given: Date) -> Finding:
    fits = [
        all(None in pair or pair[0] == pair[1] for pair in zip(ours, theirs, strict=True))
        for ours in key.readings
        for theirs in given.readings
    ]
    if not any(fits) or len({key.weekday, given.weekday} - {None}) > 1:
        return differs("It is another date than the key's.")
    if not all(fits) and key != given:
        return unsure("The day or the month may come first.")
    ours, theirs = key.readings[0], given.readings[0]
    if any(
        found is None and wanted is not None for wanted, found in zip(ours, theirs, strict=True)
    ):
        return unsure("It leaves out a part of the key's date.")
    return SAME
