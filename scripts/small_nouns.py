"""Write the positions of the nouns in the official 1,000 titles. Needs spaCy, the pinned tagger and `small`."""

import json
from pathlib import Path

import spacy

from shopfloor.data import official, title_nouns
from shopfloor.data.locate import find_pack
from shopfloor.data.tagger import find_tagger

pack = find_pack("small")
tagger = find_tagger()
if pack.info.digest not in official.SMALL_DIGESTS or tagger.sha256 != official.TAGGER_WEIGHTS_SHA256:
    raise SystemExit("This needs the official `small` and the pinned tagger.")
titles = [product.title for product in pack]
rows = []
for document in spacy.load(tagger.folder).pipe(titles):
    found = [token for token in document if token.pos_ in ("NOUN", "PROPN")]
    rows.append([bound for token in found for bound in (token.idx, token.idx + len(token))])
bounds = ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows)
text = f'{{"titles_sha256": "{title_nouns.titles_digest(titles)}", "bounds": [\n{bounds}\n]}}\n'
Path(title_nouns.__file__).with_name("small_nouns.json").write_text(text)
