"""Thrift's compact protocol, in which a Parquet file's footer is written. Unknown fields are preserved."""

from typing import Any

TRUE, FALSE, BYTE, INT16, INT32, INT64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)

ThriftStruct = dict[int, tuple[int, Any]]
"""The type and the value of each field, by its id. The value of a list is its element type and its elements."""

_FIXED_SIZES = {TRUE: 1, FALSE: 1, BYTE: 1, DOUBLE: 8}  # only in a list does a boolean have a byte to itself
_LONG_LIST = 15


def decode_struct(data: bytes) -> ThriftStruct:
    """Decode the struct at the start of `data`.

    Raises:
        ValueError: If `data` is malformed or truncated.
    """
    position = 0

    def read_varint() -> int:
        nonlocal position
        value = shift = 0
        while True:
            byte = data[position]
            position += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
            if (shift := shift + 7) > 63:
                raise ValueError("an integer has more than 64 bits")

    def read_value(value_type: int) -> Any:
        nonlocal position
        if INT16 <= value_type <= INT64:
            value = read_varint()
            return (value >> 1) ^ -(value & 1)
        if value_type == STRUCT:
            fields, field_id = {}, 0
            while header := data[position]:
                position += 1
                field_id = field_id + (header >> 4) if header >> 4 else read_value(INT16)
                fields[field_id] = header & 0xF, None if header & 0xF in (TRUE, FALSE) else read_value(header & 0xF)
            position += 1
            return fields
        if value_type in (LIST, SET):
            header = data[position]
            position += 1
            if (length := read_varint() if header >> 4 == _LONG_LIST else header >> 4) > len(data):
                raise IndexError(length)
            return header & 0xF, [read_value(header & 0xF) for _ in range(length)]
        size = read_varint() if value_type == BINARY else _FIXED_SIZES[value_type]
        position += size
        return data[position - size : position]

    try:
        return dict(read_value(STRUCT))
    except (LookupError, RecursionError):
        raise ValueError(f"the footer is malformed at byte {position:,}") from None


def encode_struct(fields: ThriftStruct) -> bytes:
    """Invert `decode_struct`."""
    output = bytearray()

    def write_varint(value: int) -> None:
        while value >= 0x80:
            output.append(value & 0x7F | 0x80)
            value >>= 7
        output.append(value)

    def write_value(value_type: int, value: Any) -> None:
        if INT16 <= value_type <= INT64:
            write_varint(value << 1 if value >= 0 else ~value << 1 | 1)
        elif value_type == STRUCT:
            previous_id = 0
            for field_id, (field_type, field_value) in sorted(value.items()):
                is_near = 0 < field_id - previous_id < 16
                output.append((field_id - previous_id) << 4 | field_type if is_near else field_type)
                if not is_near:
                    write_value(INT16, field_id)
                if field_value is not None:
                    write_value(field_type, field_value)
                previous_id = field_id
            output.append(0)
        elif value_type in (LIST, SET):
            element_type, elements = value
            output.append(min(len(elements), _LONG_LIST) << 4 | element_type)
            if len(elements) >= _LONG_LIST:
                write_varint(len(elements))
            for element in elements:
                write_value(element_type, element)
        else:
            if value_type == BINARY:
                write_varint(len(value))
            output.extend(value)

    write_value(STRUCT, fields)
    return bytes(output)
