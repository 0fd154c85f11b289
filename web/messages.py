"""The JSON that `pairstack serve` takes and gives, with its limits."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

MOST_PAIRS, TEXT_CHARACTERS, _MOST_FIELDS = 1000, 20_000, 200

_KINDS = {str: "<text>", int: "<number>", float: "<number>", bool: "<truth>", type(None): "<null>"}
_KINDS |= {list: "<list>", dict: "<object>"}


def _by_kind(expected: str) -> Discriminator:
    """So that a wrong value gets one error, and not one for each thing that it could have been."""
    return Discriminator(
        lambda value: _KINDS.get(type(value)),
        custom_error_type="kind",
        custom_error_message=f"Input should be {expected}",
    )


Text = Annotated[str, Field(max_length=TEXT_CHARACTERS), Tag("<text>")]
_Value = Annotated[
    Text
    | Annotated[int | float, Tag("<number>")]
    | Annotated[bool, Tag("<truth>")]
    | Annotated[None, Tag("<null>")]
    | Annotated[list[Text], Field(max_length=_MOST_FIELDS), Tag("<list>")],
    _by_kind("a text, a number, true, false, null or a list of texts"),
]
_Record = Annotated[dict[Text, _Value], Field(max_length=_MOST_FIELDS), Tag("<object>")]
_Given = Annotated[Text | _Record, _by_kind("a text, or a record as an object")]
_Side = Annotated[
    Text | _Record | Annotated[int, Tag("<number>")],
    _by_kind("a text, a record as an object, or a record's id"),
]
_Pair = Annotated[
    Annotated[list[_Side], Field(min_length=2, max_length=30), Tag("<list>")] | _Record,
    _by_kind("[left, right], or a row of the test file as an object"),
]


class PredictRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    pairs: list[_Pair] = Field(
        max_length=MOST_PAIRS, examples=[[["How do I repay?", "How can I pay it back?"]]]
    )


class PredictResponse(BaseModel):
    scores: list[float] | list[list[float]] = Field(
        description="A score for each pair or, with several classes, a probability for each."
    )
    classes: list[str] | None = Field(None, description="Their order, if there are several.")


class SearchRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    query: _Given
    top: int = Field(10, ge=1, le=MOST_PAIRS)


class SearchMatch(BaseModel):
    id: Any
    text: str
    score: float


class SearchResponse(BaseModel):
    matches: list[SearchMatch] = Field(description="The best first.")


class RerankRequest(BaseModel):
    """Other keys that the clients of hosted rerankers send, such as `model`, are ignored."""

    model_config = ConfigDict(strict=True)

    query: _Given
    documents: list[_Given] = Field(max_length=MOST_PAIRS)
    top_n: int | None = Field(None, ge=1, description="By default, all.")
    return_documents: bool | None = None


class RankedDocument(BaseModel):
    index: int
    relevance_score: float
    document: dict[str, Any] | None = None


class RerankResponse(BaseModel):
    results: list[RankedDocument] = Field(description="The best first.")


class RefusalResponse(BaseModel):
    detail: str = Field(description="The cause.")
