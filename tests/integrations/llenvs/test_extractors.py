import re

import pytest

from shopfloor.chat import CodeBlockExtractor, CompositeExtractor, LastLineExtractor, RegexExtractor, TagBasedExtractor
from shopfloor.errors import UsageError


@pytest.mark.parametrize(
    ("extractor", "reply", "action"),
    [
        (TagBasedExtractor(), "<answer>a</answer> no, <ANSWER>\n b </Answer> <answer>cut off", "b"),
        (TagBasedExtractor(tag_name="action"), "I use <action> tags: <action>a</action></action>", "a"),
        (TagBasedExtractor("a.b"), "<a-b>x</a-b>", None),
        (TagBasedExtractor(), "<answer> </answer>", None),
        pytest.param(TagBasedExtractor(), "<answer>" * 50_000, None, id="a model that loops"),
        (RegexExtractor(pattern=r"Action: (\S+)"), "Action: a\nAction: b", "b"),
        (RegexExtractor(r"click\[.+?\]"), "click[a] or click[b].", "click[b]"),
        (RegexExtractor(re.compile("(a)|(b)", re.IGNORECASE), group_index=2), "a B", "B"),
        (RegexExtractor("(a)|(b)"), "a b", None),
        (CodeBlockExtractor(), "```\na\n``` then ```text\r\nb\n``` and ```\ncut off", "b"),
        (CodeBlockExtractor(), "```click[a]```", "click[a]"),
        (CodeBlockExtractor(language="shop"), "```shop\na\n```\n```python\nb\n```", "a"),
        (CodeBlockExtractor(), "no fence", None),
        (LastLineExtractor(), "thinking\n  click[a] \r\n\n", "click[a]"),
        (LastLineExtractor(), " \n", None),
        (CompositeExtractor([TagBasedExtractor(), LastLineExtractor()]), "<answer>a</answer>\nb", "a"),
        (CompositeExtractor([TagBasedExtractor(), LastLineExtractor()]), "a\nb", "b"),
        (CompositeExtractor([TagBasedExtractor()]), "a", None),
    ],
)
def test_the_last_match_wins(extractor, reply, action):
    assert extractor.extract(reply) == (action, {"found": action is not None})


def test_a_bad_pattern_is_refused_at_once():
    with pytest.raises(UsageError, match="not a regular expression"):
        RegexExtractor("click[")
    with pytest.raises(UsageError, match="from 0 to 1"):
        RegexExtractor("(a)", group_index=2)
