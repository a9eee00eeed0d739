import json

from hypothesis import given
from hypothesis import strategies as st

from shopfloor.storage.json_lines import decode_json, encode_json


@given(st.text(st.sampled_from('a"\\xU\n\x7fé€\u2028😀\ud83d')))
def test_a_line_is_ascii_and_keeps_any_text(text):
    line = encode_json({text: [text]})
    assert line.isascii()
    assert b"\n" not in line
    assert decode_json(line, dict) == json.loads(line) == {text: [text]}
