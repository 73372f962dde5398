"""The keys of flows, settings and flow tests, from their models."""

import json
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

from flowops.compiler.editor_schemas import MODELS
from flowops.model.base import Bytes, Seconds
from reference.markdown import render_table

UNITS = [(Bytes, {"MiB": 2**20, "KiB": 2**10, "B": 1}), (Seconds, {"m": 60, "s": 1, "ms": 0.001})]


def iter_annotation_parts(annotation):
    yield annotation
    for argument in get_args(annotation):
        yield from iter_annotation_parts(argument)


def find_field_models(field):
    found = [
        part
        for part in iter_annotation_parts(field.annotation)
        if isinstance(part, type) and issubclass(part, BaseModel)
    ]
    return list(dict.fromkeys(found))


def find_all_models():
    found, pending = {}, list(MODELS.values())
    while pending:
        model = pending.pop()
        if model.__name__ not in found:
            found[model.__name__] = model
            model.model_rebuild()
            pending += [inner for field in model.model_fields.values() for inner in find_field_models(field)]
            pending += [base for base in model.__bases__ if base is not BaseModel]
    return found


def format_default(value, field):
    for quantity, units in UNITS:
        if value and quantity.__metadata__[0] in field.metadata:
            unit = next(unit for unit, size in units.items() if value >= size and (value % size == 0 or size <= 1))
            return f"{value / units[unit]:g}{unit}"
    return value if isinstance(value, str) else json.dumps(value).replace('"', "")


def describe_field(field):
    sentences = [field.description]
    choices = [get_args(part) for part in iter_annotation_parts(field.annotation) if get_origin(part) is Literal]
    if choices and len(choices[0]) > 1:
        sentences.append(f"One of {', '.join(f'`{choice}`' for choice in choices[0])}.")
    sentences += [
        f"At most {bound.le}." for bound in field.metadata if str(getattr(bound, "le", "")) not in sentences[0]
    ]
    if field.is_required():
        sentences.append("Required.")
    elif (default := field.get_default(call_default_factory=True)) and not isinstance(default, BaseModel):
        sentences.append(f"Default: `{format_default(default, field)}`.")
    return " ".join(sentences)


def iter_rows(model, tabled_models, prefix=""):
    """Yield a row for each key. A model without its own table is listed under the key that holds it."""
    bases = [base for base in model.__mro__[1:] if base.__name__ in tabled_models]
    for name, field in model.model_fields.items():
        if any(field.description == getattr(base.model_fields.get(name), "description", None) for base in bases):
            continue
        key = prefix + (field.alias or name)
        yield f"`{key}`", describe_field(field)
        for inner in find_field_models(field):
            if inner.__name__ not in tabled_models:
                by_name = any(get_origin(part) is dict for part in iter_annotation_parts(field.annotation))
                yield from iter_rows(inner, tabled_models, f"{key}.NAME." if by_name else f"{key}.")


def render_key_tables(names):
    if missing := {model.__name__ for model in MODELS.values()} - set(names):
        raise SystemExit(f"No page has a table for {', '.join(missing)}.")
    models = find_all_models()
    return {name: render_table(["Key", "Meaning"], iter_rows(models[name], names)) for name in names}
