"""What the names of columns suggest. Patterns match a whole `plain` name."""

import re
import unicodedata
from functools import lru_cache


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """Lower-case words joined by `_`: 'QuestionID', ' question id' and 'Question_Id' agree."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return "_".join(re.findall(r"\d+|[^\W\d_]+", spaced.casefold()))


def key(name: str) -> str:
    """Equal for two spellings of one name, such as 'QUESTIONID' and 'question_id'."""
    return plain(name).replace("_", "")


class Names:
    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern)

    def __contains__(self, name: str) -> bool:
        last = name.rpartition(".")[2]  # of a nested or looked-up column
        return any(self._pattern.fullmatch(plain(spelling)) for spelling in (name, last))


def _containing(words: str) -> Names:
    return Names(rf"(.*_)?({words})(_.*)?")


LABEL = Names(
    r"(gold_?|true_?)?labels?|gold|target|is_?(dup(licate)?|match|similar|same|paraphrase"
    r"|correct|relevant)|标签"
)
OUTCOME = _containing(
    r"\w*labels?|\w*scores?|gold|target|class|relevance|relevant|relevancy|rel|similarity|similar"
    r"|sim|relatedness|judge?ment|entailment|duplicate|dup|match|paraphrase|quality|rating|grade"
    r"|correct|accepted|selected|result|stance|relation|verdict|outcome|prediction|pred|probability|prob|y|标签|类别|相似度"
)
ANSWER_KEY = Names(r"(correct_|right_)?(answer|option|choice)(_(key|idx|index))?|cop|key")
GRADE = _containing(r"\w*score|relevance|similarity|relatedness|rating|grade|相似度")
ANNOTATION = Names(
    r"(.*_)?(annotators?|annotations?|raters?|workers?|votes?|variance|var|std|stdev|sd|agreement"
    r"|confidence|explanation|rationale|reason|parse)(_.*)?|(label|score|rating|judge?ment)_\d+"
)
ROW_ID = Names(
    r"((test|pair|row|sample|example|instance|line|record)_?)?(id|idx)|gu?uid|guid|uid|编号"
)
ROW_NUMBER = Names(r"index|no|num|number|row|line|line_no|unnamed_\d+|index_level_0|序号")
ANY_ID = Names(
    r"(.*_)?(\w?[gu]?ids?|idx|uuid|guid|key|(question|query|doc|sentence)id)(_(\d+|a|b))?"
)
GROUP = Names(r"q_?id|(question|query|thread|topic|group|search)_?id|group|thread")
PLACE = _containing(r"position|pos|rank|order|index|idx|offset")
BOOKKEEPING = _containing(r"k?fold|split|subset|set|usage|weights?|date|time|timestamp|url")
AUTHOR = Names(r"((answer|comment|reply)_)?(author|user)(_?(id|name))?|answerer(_id)?")
ASKER = Names(r"asker(_id)?|(question|thread)_(author|user)(_?id)?")

QUESTION = Names(
    r"(question|query|q|search)(_?(text|title|subject|term))?|qtext|subject|premise|anchor|claim"
    r"|headline|prompt|source|src|left|text_left|first|问题"
)
ANSWER = Names(
    r"(answer|a|comment|reply|response|candidate|passage|sentence|document|doc)(_?text)?|hypothesis"
    r"|target|tgt|evidence|right|text_right|second|答案|回答"
)
BODY = _containing(r"q?body|description|desc|details?|content")
TEXT = _containing(
    r"text|title|sentence|sent|string|question|phrase|words?|chars?|句子|文本|问题|问句"
)
CHARACTERS = _containing(r"c|cids?|chars?|characters?")

_SIDES = (("1", "2"), ("left", "right"), ("a", "b"), ("one", "two"), ("x", "y"))


def side(name: str) -> tuple[str, int] | None:
    """('sentence', 0) for 'sentence_A', and ('string', 1) for '#2 String'."""
    words = plain(name).split("_")
    for sides in _SIDES:
        for at, word in enumerate(words):
            if word in sides and len(words) > 1:
                return "_".join(words[:at] + words[at + 1 :]), sides.index(word)
    return None


def is_familiar(name: str) -> bool:
    """Whether `name` reads like the name of a column."""
    kinds = (LABEL, OUTCOME, ROW_ID, ROW_NUMBER, ANY_ID, QUESTION, ANSWER, TEXT)
    return len(name) <= 40 and plain(name).count("_") < 3 and any(name in kind for kind in kinds)
