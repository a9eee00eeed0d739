"""The generated market: types of product, their facets and their listings."""
