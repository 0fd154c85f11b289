"""Word lists and patterns for Chinese and English. Each is matched against one lower-case token."""

import re
from functools import lru_cache


def _pattern(*, whole: str = "", inside: str = "") -> re.Pattern[str]:
    """English cues are whole tokens. Chinese ones may sit inside a word that jieba found."""
    parts = [f"^(?:{'|'.join(whole.split())})$"] if whole else []
    return re.compile("|".join(parts + inside.split()))


# Negations and question words are left out on purpose: they change what a question asks.
_STOP_WORDS = """
a an the this that these those some any each i me my mine we us our you your u he him his she her
it its they them their i'm i've it's am is are was were be been being do does did have has had
will would shall should can could may might and or but so if then than as of to in on at by for
from with about into there here also just very too please
的 地 得 了 着 过 吗 呢 吧 啊 呀 哦 嘛 啦 么 我 你 您 他 她 它 们 我们 你们 他们 这 那 这个 那个
是 在 有 和 与 及 或 就 都 也 还 又 把 被 给 对 从 个 一下 请 请问 你好 您好
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

QUESTION_KINDS = {
    "what": _pattern(
        whole="what what's whats which", inside="(?<!为)什么(?!时) 哪[个些种] (?<!为)啥"
    ),
    "how": _pattern(whole="how how's", inside="怎么 怎样 如何 咋"),
    "why": _pattern(whole="why", inside="为什么 为何 为啥 原因"),
    "when": _pattern(whole="when", inside="时候 何时 多久 几点 几时 几天 多长"),
    "where": _pattern(whole="where where's 哪", inside="哪[里儿]"),
    "who": _pattern(whole="who who's whom whose", inside="谁"),
    "amount": _pattern(whole="much many", inside="多少"),
    "whether": _pattern(whole="whether 吗 么", inside="是否 能否 可否 是不是 能不能 可不可以"),
}

CUES = {
    "negations": _pattern(
        whole=r"no not never none nor neither nothing nobody without cannot \w+n't dont cant wont "
        "doesnt didnt isnt",
        inside="(?<![是能可])不 没 未 无",
    ),
    "question_words": re.compile("|".join(kind.pattern for kind in QUESTION_KINDS.values())),
    "question_marks": _pattern(whole=r"\?"),
    "exclamations": _pattern(whole="!"),
    "links": _pattern(
        whole="https? www", inside=r"^https?:// ^www\. \w\.(?:com|org|net|gov|edu)\b"
    ),
    "numbers": _pattern(inside=r"^\W?\d"),
    "thanks": _pattern(whole=r"thank\w* thanx thx tnx thnx thks appreciated?", inside="谢"),
    "laughter": _pattern(
        whole=r"lo+l[sz]? lmf?ao rofl a?(?:h+[aei]+){2,}h* [:;=]-?[)dp]",
        inside="哈哈 呵呵 嘿嘿 嘻嘻 [\U0001f600-\U0001f60a\U0001f923]",
    ),
    "first_person": _pattern(whole="i i'm im i've me my we our 我 我们"),
    "second_person": _pattern(whole="you u your ur you're 你 您 你们"),
    "advice": _pattern(
        whole="try check call contact ask visit go should recommend suggest advise",
        inside="建议 推荐 试试 联系 应该",
    ),
}

_ENGLISH_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBER_WORDS = {word: value for value, word in enumerate(_ENGLISH_NUMBERS.split())}
_HAN_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"两": 2}
_HAN_UNITS = {"十": 10, "百": 100, "千": 1000}
_DIGITS = re.compile(r"\W?(\d{1,30}(?:,\d{3})*(?:\.\d+)?)")
_HAN_NUMBER = re.compile(
    "第?([一二两三四五六七八九十][零一二两三四五六七八九十百千万]{0,15})(?:$|[个天日号月年期次笔元块点岁])"
)


@lru_cache(maxsize=1 << 14)
def is_stop_word(token: str) -> bool:
    """Punctuation counts too."""
    return token.lower() in STOP_WORDS or not any(map(str.isalnum, token))


@lru_cache(maxsize=1 << 14)
def number_in(token: str) -> float | None:
    """The number that a token begins with, so that "3", "three" and "三天" agree."""
    if digits := _DIGITS.match(token):
        return float(digits[1].replace(",", ""))
    if han := _HAN_NUMBER.match(token):
        total = digit = 0
        for character in han[1]:
            if character == "万":
                total, digit = (total + digit) * 10_000, 0
            elif character in _HAN_UNITS:
                total, digit = total + (digit or 1) * _HAN_UNITS[character], 0
            else:
                digit = 10 * digit + _HAN_DIGITS[character]
        return total + digit
    return _NUMBER_WORDS.get(token)
