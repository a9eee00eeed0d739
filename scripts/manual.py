"""From a fresh clone to the manual's site, in build/manual. Further arguments go to Sphinx."""

import os
import sys

from environment import ROOT, run_module

os.chdir(ROOT)
# Always from scratch, since Sphinx does not know that a page depends on the help texts.
run_module(
    "sphinx", ["--fail-on-warning", "--fresh-env", "-c", "docs", ".", "build/manual", *sys.argv[1:]], extra="docs"
)
