"""The one score by which a run is compared with its peers."""


def blend_score(run):
    """On validation, or by cross-validation where there is no such split."""
    blend = run.blend().scores["blend"]
    return blend["cv"] if blend["valid"] is None else blend["valid"]
