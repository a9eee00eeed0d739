import json

from hypothesis import given
from hypothesis import strategies as st

from shopfloor.storage.excerpts import TextSeries

PARTS = st.sampled_from(
    ["a sentence that is long enough. ", "a line that is long enough\\n", "x", ", ", "\n", "\ud800"]
)


@given(st.lists(st.lists(PARTS | st.text(), max_size=20).map("".join), max_size=8))
def test_every_text_is_read_as_it_was_written(texts):
    writer = TextSeries()
    reader = TextSeries()
    stored = [writer.write(text) for text in texts]
    assert [reader.read(excerpts) for excerpts in stored] == texts
    assert json.dumps(reader.write("".join(texts))) == json.dumps(writer.write("".join(texts)))
