"""Where jobs on any node of a cluster leave their progress. It imports nothing, to start fast."""


class ProgressActor:
    def __init__(self) -> None:
        self._shares: dict[int, float] = {}

    def write(self, number: int, share: float) -> None:
        self._shares[number] = share

    def read(self, numbers: list[int]) -> dict[int, float]:
        return {number: self._shares[number] for number in numbers if number in self._shares}
