"""Ways to damage an ORT file: blindly, or with knowledge of its tables, which gets much further past the reader."""

import struct
from collections import defaultdict

from ortlet.format import schema

INTEGERS = [0, 1, -1, 2, -2, 3, 4, 5, 7, 8, 16, 17, 64, 255, 1000, 65536, 2**24]
INTEGERS += [2**31 - 1, 2**31, -(2**31), 2**32, 2**32 + 1, 2**40, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 3.0, 1e-40, 1e-9, 1e9, 3e38, -3e38, float("inf"), float("-inf"), float("nan")]

# For each table, the fields that ortlet reads. A field is a struct code, the name of a table, or the name of a kind of
# text in angle brackets; in a list, it is a vector of those.
_TABLES = {
    "Session": {"MODEL": "Model"},
    "Model": {"IR_VERSION": "q", "OPSETS": ["Opset"], "GRAPH": "Graph"},
    "Opset": {"DOMAIN": "<domain>", "VERSION": "q"},
    "Graph": {
        "INITIALIZERS": ["Tensor"],
        "VALUE_INFOS": ["ValueInfo"],
        "NODES": ["Node"],
        "INPUTS": ["<value>"],
        "OUTPUTS": ["<value>"],
        "SPARSE_INITIALIZERS": ["SparseTensor"],
        "OPTIMIZATIONS": "Optimizations",
    },
    "Node": {
        "DOMAIN": "<domain>",
        "VERSION": "i",
        "INDEX": "i",
        "OP": "<op>",
        "INPUTS": ["<value>"],
        "OUTPUTS": ["<value>"],
        "ATTRIBUTES": ["Attribute"],
    },
    "Attribute": {
        "NAME": "<attribute>",
        "KIND": "i",
        "FLOAT": "f",
        "INT": "q",
        "STRING": "<word>",
        "TENSOR": "Tensor",
        "GRAPH": "Graph",
        "FLOATS": ["f"],
        "INTS": ["q"],
        "STRINGS": ["<word>"],
    },
    "Tensor": {"NAME": "<value>", "DIMS": ["q"], "DTYPE": "i", "DATA": ["B"], "STRINGS": ["<word>"]},
    "SparseTensor": {"VALUES": "Tensor", "INDICES": "Tensor", "DIMS": ["q"]},
    "ValueInfo": {"TYPE": "TypeInfo"},
    "TypeInfo": {"KIND": "B", "DETAILS": "TensorType"},
    "TensorType": {"DTYPE": "i", "SHAPE": "Shape"},
    "Shape": {"DIMENSIONS": ["Dimension"]},
    "Dimension": {"EXTENT": "Extent"},
    "Extent": {"KIND": "B", "SIZE": "q"},
    "Optimizations": {"OPTIMIZERS": ["Optimizer"]},
    "Optimizer": {"NAME": "<optimizer>", "RECORDS": ["Record"]},
    "Record": {"ACTION": "<action>", "SELECTION": "Selection"},
    "Selection": {"NODES": ["i"], "INPUTS": "i", "OUTPUTS": "i", "VARIADIC_INPUTS": "i", "VARIADIC_OUTPUTS": "i"},
}


def damage_blindly(data, random):
    """What a bad link or a worn card does."""
    data, place = bytearray(data), random.randrange(len(data) - 4)
    match kind := random.choice(["bits", "bits", "offset", "offset", "cut", "zeros", "gap"]):
        case "bits":
            for _ in range(random.choice([1, 1, 2, 8])):
                data[random.randrange(len(data))] ^= 1 << random.randrange(8)
        case "offset":
            number = random.choice([*INTEGERS, len(data) - place, 4 * random.randrange(len(data) // 4)])
            struct.pack_into("<I", data, place & ~3, number % 2**32)
        case "cut":
            del data[place:]
        case "zeros":
            data[place : place + 64] = bytes(len(data[place : place + 64]))
        case "gap":
            del data[place : place + random.choice([1, 4, 512])]
    return bytes(data), kind


class Anatomy:
    """Where the fields of a sound file lie. An edit that needs room puts its new content at the end."""

    def __init__(self, data):
        self.data = data
        self.fields = defaultdict(list)  # positions, by table and field, so that rare fields get their share of edits
        self.texts = defaultdict(dict)  # ordered sets, by kind
        self._visit("Session", self._follow(0))

    def damage(self, random, vocabulary):
        """`vocabulary` has the texts of other files too."""
        data, notes = bytearray(self.data), []
        texts = vocabulary | {"<value>": ["", *self.texts["<value>"]]}
        names = list(self.fields)
        weights = [4 if table in ("Node", "Attribute", "Tensor", "Selection") else 1 for table, _ in names]
        for table, field in random.choices(names, weights, k=random.choice([1, 1, 1, 2, 3])):
            position, kind = random.choice(self.fields[table, field]), _TABLES[table][field]
            edit = self._edit_vector if isinstance(kind, list) else self._edit_single
            notes.append(f"{table}.{field} {edit(data, position, kind, random, texts)}")
        return bytes(data), "; ".join(notes)

    def _edit_single(self, data, position, kind, random, texts):
        if kind in _TABLES:  # another table of any kind, or no table at all
            struct.pack_into("<I", data, position, random.randrange(0, len(self.data) - position, 4))
            return "points elsewhere"
        if kind.startswith("<"):
            text = random.choice(texts[kind])
            _point(data, position, _append(data, len(text.encode()), text.encode()))
            return f"= {text!r}"
        (old,) = struct.unpack_from(f"<{kind}", data, position)
        new = _other_number(old, kind, random)
        struct.pack_into(f"<{kind}", data, position, new)
        return f"{old} -> {new}"

    def _edit_vector(self, data, position, kind, random, texts):
        (kind,) = kind
        start = self._follow(position) + 4
        length, width = self._read("I", start - 4), struct.calcsize(kind) if len(kind) == 1 else 4
        if kind == "B" and length >= 4:  # a tensor's elements
            kind = random.choice("qif" if length % 8 == 0 else "if")
            width = struct.calcsize(kind)
            return self._edit_single(data, start + random.randrange(length // width) * width, kind, random, texts)
        if length and random.random() < 0.5:
            return self._edit_single(data, start + random.randrange(length) * width, kind, random, texts)
        order = _rearranged(list(range(length)), random)
        if kind in _TABLES:  # offsets only lead forwards, so this vector cannot move or grow
            order = order[:length]
            struct.pack_into("<I", data, start - 4, len(order))
            for place, index in enumerate(order):
                _point(data, start + 4 * place, self._follow(start + 4 * index))
            return f"rearranged from {length} to {len(order)}"
        vector = _append(data, len(order), b"".join(self.data[start + i * width :][:width] for i in order))
        _point(data, position, vector)
        if kind.startswith("<"):
            for place, index in enumerate(order):
                text = self._text(start + 4 * index)
                _point(data, vector + 4 + 4 * place, _append(data, len(text), text))
        return f"rearranged from {length} to {order[:8]}"

    def _visit(self, table, position):
        vtable = position - self._read("i", position)
        for field, kind in _TABLES[table].items():
            entry = 4 + 2 * getattr(getattr(schema, table), field)
            if entry >= self._read("H", vtable) or not (offset := self._read("H", vtable + entry)):
                continue
            places = [position + offset]
            self.fields[table, field] += places
            if isinstance(kind, list):
                start, (kind,) = self._follow(places[0]) + 4, kind
                places = range(start, start + 4 * self._read("I", start - 4), 4)
            if kind.startswith("<"):
                self.texts[kind] |= dict.fromkeys(self._text(place).decode(errors="replace") for place in places)
            elif kind in _TABLES:
                for place in places:
                    self._visit(kind, self._follow(place))

    def _read(self, code, position):
        return struct.unpack_from(f"<{code}", self.data, position)[0]

    def _follow(self, position):
        return position + self._read("I", position)

    def _text(self, position):
        start = self._follow(position) + 4
        return self.data[start : start + self._read("I", start - 4)]


def _other_number(old, code, random):
    if code == "f":
        return random.choice(FLOATS)
    new = random.choice([random.choice(INTEGERS), random.randrange(28), old + random.choice([-1, 1, old, -2 * old])])
    bits = 8 * struct.calcsize(code)
    return new % 2**bits if code == "B" else (new + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def _rearranged(items, random):
    if items:
        match random.randrange(4):
            case 0:
                del items[random.randrange(len(items))]
            case 1:
                del items[random.randrange(len(items)) :]
            case 2:
                items.insert(random.randrange(len(items) + 1), random.choice(items))
            case 3:
                random.shuffle(items)
    return items


def _append(data, length, content):
    data += bytes(-(len(data) + 4) % 8)
    position = len(data)
    data += struct.pack("<I", length) + content + b"\0"
    return position


def _point(data, position, target):
    struct.pack_into("<I", data, position, target - position)
