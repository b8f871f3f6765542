"""The part of Paddle's `framework.proto` that inference models use. Protobuf skips the other fields."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from edgekit.errors import ModelError

# Each field is its name, its number and its type; "*" makes it repeated.
MESSAGES = {
    "Program": "blocks 1 Block*",
    "Block": "vars 3 Variable*, ops 4 Operation*",
    "Variable": "name 1 string, type 2 VariableType, persistable 3 bool",
    "VariableType": "type 1 int32, dense 3 Dense",
    "Dense": "tensor 1 Tensor",
    "Tensor": "data_type 1 int32, dims 2 int64*",
    "Operation": "inputs 1 Slot*, outputs 2 Slot*, type 3 string, attrs 4 Attribute*",
    "Slot": "parameter 1 string, arguments 2 string*",
    "Attribute": (
        "name 1 string, type 2 int32, i 3 int32, f 4 float, s 5 string, ints 6 int32*, floats 7 float*, "
        "strings 8 string*, b 10 bool, bools 11 bool*, block_idx 12 int32, l 13 int64, blocks_idx 14 int32*, "
        "longs 15 int64*, float64s 16 double*, var_name 17 string, vars_name 18 string*, float64 19 double, "
        "scalar 20 Scalar, scalars 21 Scalar*"
    ),
    "Scalar": "type 1 int32, b 2 bool, i 3 int64, r 4 double",
}


def _pool() -> descriptor_pool.DescriptorPool:
    Field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="paddle.proto", syntax="proto3")  # which rejects bad UTF-8
    for name, fields in MESSAGES.items():
        described = file.message_type.add(name=name)
        for field_name, number, written in map(str.split, fields.split(",")):
            kind = written.rstrip("*")
            field = described.field.add(name=field_name, number=int(number))
            field.label = Field.LABEL_OPTIONAL if kind == written else Field.LABEL_REPEATED
            if kind in MESSAGES:
                field.type, field.type_name = Field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(Field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


POOL = _pool()


def decode(name: str, data: bytes) -> Any:
    try:
        return message_factory.GetMessageClass(POOL.FindMessageTypeByName(name)).FromString(data)
    except message.DecodeError:
        raise ModelError("it is damaged or cut short") from None
