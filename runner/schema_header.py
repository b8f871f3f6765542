"""Turns the FlatBuffers schema into schema.h, so that the C reader has no field id of its own.

A table's field becomes the arguments of its accessor in flatbuffer.h: `table_number(table, MEMORY_ROLE)`. A struct's
member becomes an offset and a width: `load_number(blob + BLOB_SIZE)`. It needs no flatc, which a build may lack.
"""

import re

WIDTHS = {"bool": 1, "byte": 1, "ubyte": 1, "short": 2, "ushort": 2, "int": 4, "uint": 4, "long": 8, "ulong": 8}
WIDTHS |= {"float": 4, "double": 8}
OFFSET_WIDTH = 4
DECLARATION = re.compile(r"(\w+)\s+(\w+)\s*(?::\s*(\w+)\s*)?\{(.*?)\}", re.DOTALL)
FIELD = re.compile(r"(\w+)\s*:\s*(\[?)(\w+)\]?(?:\s*=\s*(-?\d+))?")


def _constant(*names: str) -> str:
    return "_".join(re.sub(r"(?<!^)(?=[A-Z])", "_", name).upper() for name in names)


def _fields(body: str) -> list[tuple[str, ...]]:
    """(name, "[" for a vector, type, default)"""
    fields = []
    for text in body.split(";")[:-1]:
        if not (field := FIELD.fullmatch(text.strip())):
            raise ValueError(f"the runner's build does not understand the field {text.strip()!r}")
        fields.append(field.groups(default="0"))
    return fields


def schema_header(schema: str) -> str:
    schema = re.sub(r"//.*", "", schema)
    (identifier,) = re.findall(r'file_identifier (".{4}")', schema)
    lines = ["/* Generated from model.fbs. */", "#pragma once", f"#define SCHEMA_IDENTIFIER {identifier}"]
    scalars = dict(WIDTHS)
    structs: dict[str, int] = {}
    # Sorted by kind, so that enums and structs have their sizes before a table uses them.
    for kind, name, base, body in sorted(DECLARATION.findall(schema)):
        if kind == "enum" and "=" not in body:
            scalars[name] = scalars[base]
            values = (_constant(name, value) for value in body.replace(",", " ").split())
            lines.append(f"enum {{ {', '.join(values)} }};")
        elif kind == "struct":
            size, alignment = 0, 1
            for member, _, type_name, _ in _fields(body):
                width = scalars[type_name]
                size += -size % width
                lines.append(f"#define {_constant(name, member)} {size}, {width}")
                size, alignment = size + width, max(alignment, width)
            structs[name] = size + -size % alignment
        elif kind == "table":
            for index, (member, vector, type_name, default) in enumerate(_fields(body)):
                if vector or type_name in structs:
                    details = f", {(scalars | structs).get(type_name, OFFSET_WIDTH)}"
                else:
                    details = f", {scalars[type_name]}, (uint64_t){default}" if type_name in scalars else ""
                lines.append(f"#define {_constant(name, member)} {index}{details}")
        else:
            raise ValueError(f"the runner's build does not understand {kind} {name}")
    return "\n".join(lines) + "\n"
