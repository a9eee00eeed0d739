"""A made-up catalogue in the format of WebShop's files. It needs no download and no tagger."""

from shopfloor.data.sample.generator import SampleCatalogue, sample_catalogue

# Raise this whenever the generated data changes, so that stored packs of the sample are built again.
SAMPLE_VERSION = 1

__all__ = ["SAMPLE_VERSION", "SampleCatalogue", "sample_catalogue"]
