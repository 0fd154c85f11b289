"""The table of official formats, by the `kind` of their submission form."""

from .official import OfficialFormat
from .semeval import SemEval2015, SemEval2016

OFFICIAL_FORMATS: dict[str, OfficialFormat] = {
    official.convention.form.kind: official for official in (SemEval2015(), SemEval2016())
}
