"""Measures for phone numbers and e-mail addresses, which reach a family in one spelling."""

import numpy as np

from ...competition.text.contacts import same_phone
from .field_values import Measured, Values
from .figures import code_measures


def phone_measures(values: Values) -> Measured:
    phones = values.distinct
    equal = values.each_pair(lambda a, b: (same_phone(phones[a], phones[b]),), "equal")
    return {**code_measures(values), **equal}


def email_measures(values: Values) -> Measured:
    parts = [address.partition("@") for address in values.distinct]
    users, domains = (np.array([own[at] for own in parts], object) for at in (0, 2))
    return {
        **code_measures(values),
        "equal": values.left == values.right,
        "same_user": users[values.left] == users[values.right],
        "same_domain": domains[values.left] == domains[values.right],
    }
