"""Finding the nouns of titles with spaCy. Its weights decide rewards, so a pack names the ones it was built with."""

from __future__ import annotations

import hashlib
import importlib.util
import json
import os
import random
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shopfloor.data.home import taggers_folder
from shopfloor.data.official import TAGGER_NAME, TAGGER_WEIGHTS_SHA256
from shopfloor.errors import DataError, require_extra

# The parser stays: a few titles get other nouns without it.
_UNUSED_PIPES = ["ner", "lemmatizer", "senter"]
_DECISIVE_FILES = ("tokenizer", "tok2vec/model", "tagger/model", "parser/model", "attribute_ruler/patterns")
_TITLES_AT_ONCE = 128
# Where the pinned model's attribute ruler gives a token that is tagged as a noun another part of speech.
_PRONOUNS = frozenset(
    ["any1", "anybody", "anyone", "anything", "everybody", "everyone", "everything", "nobody", "nothing",
     "somebody", "someone", "something"]
)  # fmt: skip
_DO_AND_HAVE = frozenset(["do", "does", "did", "'d", "have", "has", "had"])
_CLAUSE_HEADS = frozenset(["ROOT", "advcl", "ccomp", "conj", "relcl", "xcomp"])
_BE = frozenset(["is", "are", "was", "were", "'s", "'re"])
_REMEDY = (
    "Run `shopfloor data fetch tagger` (with --from DIR where there is no internet), "
    "or name a spaCy model or its folder with --tagger or SHOPFLOOR_TAGGER."
)
# Importing threadpoolctl sets this.
_OPENMP_VARIABLE = "KMP_DUPLICATE_LIB_OK"
_lock = threading.Lock()


class Tagger(NamedTuple):
    """A spaCy model: its name, the checksum of the weights that decide nouns, and its folder."""

    name: str
    sha256: str
    folder: str

    def nouns(self, titles: Sequence[str]) -> list[list[str]]:
        """The nouns of each title, in lower case. The first call loads spaCy."""
        # spaCy cannot hash a lone surrogate. The stored nouns were found with U+FFFD in its place, not with `?`.
        texts = [title.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for title in titles]
        is_pinned = self.sha256 == TAGGER_WEIGHTS_SHA256
        is_noun = is_pinned_noun if is_pinned else _has_noun_pos
        skipped = ["attribute_ruler"] if is_pinned else []
        with _lock:
            pipeline, thread_pools = _load(self.folder)
            # There is a worker for each core already.
            with thread_pools.limit(limits=1, user_api="blas"):
                documents = pipeline.pipe(texts, batch_size=_TITLES_AT_ONCE, disable=skipped)
                return [[token.text.lower() for token in document if is_noun(token)] for document in documents]


def _has_noun_pos(token: Any) -> bool:
    return token.pos_ in ("NOUN", "PROPN")


def is_pinned_noun(token: Any) -> bool:
    """Whether the pinned model's attribute ruler would call a token a noun.

    Matching the ruler's 180 rules would take a third of the time of tagging.
    """
    tag = token.tag_
    if not tag.startswith("NN"):
        return False
    word = token.lower_
    dependency = token.dep_
    return not (
        token.is_space
        or dependency in ("aux", "auxpass")
        or (tag == "NN" and word in _PRONOUNS)
        or (word in _DO_AND_HAVE and dependency in _CLAUSE_HEADS)
        or (word in _BE and token.i > 0 and token.nbor(-1).dep_ == "expl")
    )


def named_tagger(named: str | os.PathLike[str] | None) -> str | os.PathLike[str] | None:
    """What the user names as the tagger: the argument, or else `SHOPFLOOR_TAGGER`."""
    return named or os.environ.get("SHOPFLOOR_TAGGER")


def find_tagger(named: str | os.PathLike[str] | None = None) -> Tagger:
    """The tagger that the user names, or else the pinned one. No other is ever taken in its place."""
    if named := named_tagger(named):
        if folder := _model_folder(str(named)):
            return _describe(folder)
        raise DataError(
            f"The tagger {str(named)!r} is neither a spaCy model's folder nor an installed model. {_REMEDY}"
        )
    for tagger in _local_taggers():
        if tagger.name == TAGGER_NAME:
            return tagger
    raise DataError(f"The reward needs the tagger {TAGGER_NAME}, which is not on this machine. {_REMEDY}")


def find_same_tagger(recorded: Tagger, named: str | os.PathLike[str] | None = None) -> Tagger:
    """The weights that a pack was built with, wherever they are on this machine."""
    for tagger in _local_taggers(str(named or ""), os.environ.get("SHOPFLOOR_TAGGER", ""), recorded.folder):
        if tagger.sha256 == recorded.sha256:
            return tagger
    raise DataError(
        f"This pack still has titles to tag, and its tagger {recorded.name} is not on this machine. {_REMEDY}"
    )


def _local_taggers(*first: str) -> Iterator[Tagger]:
    for name in (*first, str(taggers_folder() / TAGGER_NAME), "en_core_web_sm"):
        if name and (folder := _model_folder(name)):
            yield _describe(folder)


def _model_folder(name: str) -> Path | None:
    roots = [Path(name).expanduser()]
    if name.isidentifier() and (package := importlib.util.find_spec(name)):
        roots += map(Path, package.submodule_search_locations or [])
    for root in roots:
        # A model's package holds the model one folder down.
        for config in (root / "config.cfg", *sorted(root.glob("*/config.cfg"))):
            if config.is_file():
                return config.parent.resolve()
    return None


def model_name(folder: Path) -> str:
    """The name and version that a spaCy model records of itself, such as `en_core_web_sm-3.3.0`."""
    meta = json.loads((folder / "meta.json").read_bytes())
    return f"{meta['lang']}_{meta['name']}-{meta['version']}"


def _describe(folder: Path) -> Tagger:
    digest = hashlib.sha256()
    try:
        name = model_name(folder)
        for file in filter(Path.is_file, map(folder.joinpath, _DECISIVE_FILES)):
            digest.update(file.read_bytes())
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DataError(f"The tagger in {folder} cannot be read ({error!r}). {_REMEDY}") from error
    return Tagger(name, digest.hexdigest(), str(folder))


@lru_cache(maxsize=1)
def _load(folder: str) -> tuple[Any, Any]:
    """spaCy's pipeline, and the controller of the threads that multiply its matrices."""
    with _process_settings_kept():
        # spaCy warns of weights from an older release; the pinned ones give the same nouns under it.
        warnings.simplefilter("ignore")
        spacy = require_extra("spacy", "data")
        threadpoolctl = require_extra("threadpoolctl", "data")
        try:
            pipeline = spacy.load(folder, exclude=_UNUSED_PIPES)
        except Exception as error:
            raise DataError(f"spaCy cannot load the tagger in {folder} ({error}). {_REMEDY}") from error
    if not {"tagger", "morphologizer"}.intersection(pipeline.pipe_names):
        raise DataError(f"The spaCy model in {folder} does not tag parts of speech. {_REMEDY}")
    # NumPy multiplies these matrices nearly twice as fast as BLIS, which is the default.
    operations = require_extra("thinc.api", "data").NumpyOps(use_blis=False)
    for name in {"tok2vec", "parser"}.intersection(pipeline.pipe_names):
        for layer in pipeline.get_pipe(name).model.walk():
            layer.ops = operations
    return pipeline, threadpoolctl.ThreadpoolController()


@contextmanager
def _process_settings_kept() -> Iterator[None]:
    """Undo what loading the tagger does to the warnings filters, the global generators and the environment."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    had_openmp_variable = _OPENMP_VARIABLE in os.environ
    try:
        with warnings.catch_warnings():
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        if not had_openmp_variable:
            os.environ.pop(_OPENMP_VARIABLE, None)
