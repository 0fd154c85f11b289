"""Synthetic pairs of questions to a bank: do both ask for the same action on the same thing?

Synonyms defeat plain overlap, typos defeat whole words, and transfers differ by word order alone,
so that members have different strengths.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random


def _synonyms(text: str) -> list[list[str]]:
    return [group.strip().split("/") for group in text.split(",")]


@dataclass(frozen=True)
class Language:
    actions: list[list[str]]
    things: list[list[str]]
    accounts: list[list[str]]
    requests: list[str]
    transfers: list[str]
    asides: list[str]
    space: str


ENGLISH = Language(
    actions=_synonyms(
        "cancel/close/stop, open/set up/apply for, change/update/edit, check/view/look up,"
        "unlock/unfreeze/restore, renew/extend/prolong"
    ),
    things=_synonyms(
        "credit card/visa card, loan/borrowing, savings plan/deposit, insurance/policy,"
        "direct debit/auto payment, mortgage/home loan, overdraft/credit line"
    ),
    accounts=_synonyms("wallet/app balance, bank card/debit card, fund/portfolio"),
    requests=[
        "how do I {} my {}?",
        "can I {} the {} online?",
        "I want to {} my {}",
        "where to {} the {}",
        "my {1}, how to {0} it?",
    ],
    transfers=[
        "move money from {} to {}",
        "can I pay from my {} into my {}?",
        "top up {1} with {0}",
    ],
    asides=["hi,", "urgent:", "quick question,", "sorry,", "I am abroad,", "the app is slow,"],
    space=" ",
)
CHINESE = Language(
    actions=_synonyms(
        "取消/关闭/停掉, 开通/申请/办理, 修改/更换/变更, 查询/查看/看到,"
        "解锁/解冻/恢复, 续期/延长/展期"
    ),
    things=_synonyms(
        "信用卡/贷记卡, 借款/贷款, 定期存款/储蓄, 保险/保单, 自动扣款/代扣,"
        "房贷/按揭, 透支额度/备用金"
    ),
    accounts=_synonyms("钱包/零钱, 银行卡/借记卡, 基金/理财"),
    requests=["怎么{}{}", "我想{}我的{}", "{1}在哪里{0}？", "可以在网上{}{}吗", "{1}如何{0}"],
    transfers=["怎么从{}转到{}", "{}的钱能转入{}吗", "给{1}充值可以用{0}吗"],
    asides=["你好，", "请问", "急，", "不好意思，", "我在国外，", "软件很慢，"],
    space="",
)

_WRONG_LABELS = 0.03

Intent = tuple[bool, int, int]
"""Whether it is a transfer, and then the two accounts; else the action and the thing."""


def make_pairs(
    random: Random, count: int, languages: list[Language]
) -> Iterator[tuple[str, str, int]]:
    for _ in range(count):
        language = random.choice(languages)
        first = _intent(random, language)
        same = random.random() < 0.45
        second = first if same else _near_miss(random, language, first)
        label = same != (random.random() < _WRONG_LABELS)
        yield _phrase(random, language, first), _phrase(random, language, second), int(label)


def _intent(random: Random, language: Language) -> Intent:
    if random.random() < 0.15:
        source, target = random.sample(range(len(language.accounts)), 2)
        return True, source, target
    return False, random.randrange(len(language.actions)), random.randrange(len(language.things))


def _near_miss(random: Random, language: Language, intent: Intent) -> Intent:
    is_transfer, first, second = intent
    if is_transfer and random.random() < 0.5:
        return True, second, first
    while True:
        other = _intent(random, language)
        close = other[0] == is_transfer and (other[1] == first or other[2] == second)
        if other != intent and (close or random.random() < 0.2):
            return other


def _phrase(random: Random, language: Language, intent: Intent) -> str:
    is_transfer, first, second = intent
    if is_transfer:
        frames, slots = language.transfers, (language.accounts[first], language.accounts[second])
    else:
        frames, slots = language.requests, (language.actions[first], language.things[second])
    words = [random.choices(slot, weights=[4, 2, 1][: len(slot)])[0] for slot in slots]
    text = random.choice(frames).format(*words)
    if random.random() < 0.35:
        text = random.choice(language.asides) + language.space + text
    return mistype(random, text) if random.random() < 0.3 else text


def mistype(random: Random, text: str) -> str:
    """`text` with one character dropped, doubled or swapped with the next."""
    at = random.randrange(len(text) - 1)
    first, second = text[at], text[at + 1]
    return text[:at] + random.choice([second, first * 2 + second, second + first]) + text[at + 2 :]
