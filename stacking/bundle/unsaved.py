"""A scorer of one fold's models, straight from the work folder."""

from collections.abc import Mapping
from dataclasses import replace

from ...competition.competition import Competition
from ...features.family import State
from ...features.store import FeatureStore
from ..ensemble.ensemble import Ensemble
from ..stages.oof import Trained
from .description import Component
from .export import describe
from .fold_models import FoldModels
from .scorer import Scorer
from .vocabulary import Vocabulary


def fold_scorer(
    competition: Competition,
    features: FeatureStore,
    states: Mapping[str, State],
    trained: Trained,
    ensemble: Ensemble,
    fold: int,
    threads: int,
) -> Scorer:
    """`states` holds those of the families that it computes."""
    members = {}
    for name in (one.name for one in trained.predictions if one.name in ensemble.candidates):
        model = trained.members[name].spec.make()
        model.load(trained.members[name].jobs[fold].model.path)
        members[name] = FoldModels([model])
    named = [
        [Component(name=name, base=name, version=0, options={}) for name in own]
        for own in (states, members)
    ]
    traits = [models[0].traits() for models in members.values()]
    return Scorer(
        describe(competition, features.layout, named[0], named[1], ensemble, traits),
        competition.train.tokenizer,
        Vocabulary.whole(competition.train.pairs.texts),
        {name: (features.families[name], state) for name, state in states.items()},
        members,
        replace(ensemble, test_decoder=ensemble.decoder),
        {},
        features.device,
        threads,
        competition.dataset.tables,
    )
