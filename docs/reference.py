"""The reference, from the schema. Usage: python docs/reference.py > docs/configuration.md"""

import json
from collections import defaultdict
from typing import Literal, get_args, get_origin

from edgenoise.study.config.resolve import MODELS, fields_of
from edgenoise.study.config.study import STUDY_SECTIONS

HEAD = """# Configuration

Every key of a study file. [Studies](studies.md) explains `search.space` and `compare`.
`docs/reference.py` generates this page from the schema."""


def choices(annotation) -> list[str]:
    if get_origin(annotation) is Literal:
        return [choice for choice in get_args(annotation) if isinstance(choice, str)]
    return [choice for part in get_args(annotation) for choice in choices(part)]


def row(key: str, by_model: dict) -> str:
    defaults = defaultdict(list)
    for model, field in by_model.items():
        is_set = field.default not in (None, ())
        text = json.dumps(field.default).strip('"')
        defaults[f"`{text}`" if is_set else "unset"].append(model)
    everywhere = len(defaults) == 1 and len(by_model) in (len(MODELS), 1 if "" in by_model else 0)
    default = "; ".join(v if everywhere else f"{v} ({', '.join(m)})" for v, m in defaults.items())
    fields = list(by_model.values())
    texts = dict.fromkeys(field.description for field in fields if field.description)
    options = list(dict.fromkeys(c for field in fields for c in choices(field.annotation)))
    options = list(MODELS) if key == "model.name" else options
    meaning = " ".join([*texts, *([f"One of: {', '.join(options)}."] if options else [])])
    return f"| `{key}` | {default} | {meaning} |"


def page() -> str:
    keys = defaultdict(dict)
    for model in MODELS:
        for key, field in fields_of(model).items():
            keys[key][model] = field
    for section, schema in STUDY_SECTIONS.items():
        keys |= {f"{section}.{name}": {"": field} for name, field in schema.model_fields.items()}
    sections = defaultdict(list)
    for key, by_model in keys.items():
        sections[key.partition(".")[0]].append(row(key, by_model))
    tables = (
        "\n".join([f"## {name}\n", "| Key | Default | Meaning |", "|---|---|---|", *rows])
        for name, rows in sections.items()
    )
    return "\n\n".join([HEAD, *tables]) + "\n"


if __name__ == "__main__":
    print(page(), end="")
