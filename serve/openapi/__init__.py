"""Describes the routes of the models that are loaded: as OpenAPI, and for BentoML's client."""

from .document import bentoml_schema, openapi

__all__ = ["bentoml_schema", "openapi"]
