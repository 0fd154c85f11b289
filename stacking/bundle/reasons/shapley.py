"""Shapley values: what each player adds, on average over the orders in which they can join."""

from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from ....competition.runtime.arrays import Bools, Floats

_ALL_ORDERS_UP_TO = 6
_STEPS, _FEWEST_ORDERS = 120, 5


class Coalitions(NamedTuple):
    present: Bools
    """(coalitions, players). The first is empty, and the last has all."""
    weights: Floats
    """(players, coalitions). Times the coalitions' values, they give the players' parts."""


@cache
def coalitions(players: int) -> Coalitions:
    """Exact for a few players. For more, some fixed orders and their reverses stand for all.

    Either way the parts sum to the last value minus the first.
    """
    if not players:
        return Coalitions(np.zeros((1, 0), bool), np.zeros((0, 1)))
    if players <= _ALL_ORDERS_UP_TO:
        turns = np.array([*permutations(range(players))])
    else:
        orders = max(_STEPS // players, _FEWEST_ORDERS)
        turns = np.random.default_rng(0).random((orders, players)).argsort(axis=1)
        turns = np.concatenate([turns, players - 1 - turns])
    steps = turns[:, None, :] < np.arange(players + 1)[None, :, None]
    present, places = np.unique(steps.reshape(-1, players), axis=0, return_inverse=True)
    places, weights = places.reshape(len(turns), -1), np.zeros((players, len(present)))
    for sign, step in ((1, turns + 1), (-1, turns)):
        np.add.at(weights, (np.arange(players), np.take_along_axis(places, step, 1)), sign)
    return Coalitions(present, weights / len(turns))
