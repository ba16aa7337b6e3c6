"""Turning label files into text, JSON, XML and YAML, within stated limits.

Numbers stay strings, so that a message can quote them as they were written.
"""

import json
import os
import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

import numpy as np
import yaml
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from detector.base.errors import DetectorError
from detector.io.labels.values import number

MAX_DEPTH = 64
MAX_YAML_CHARACTERS = 1_000_000
SIZE_VARIABLE = "DETECTOR_MAX_LABEL_MB"
_DEFAULT_MEGABYTES = 1000
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_XML_DECLARATION = re.compile(r"\s*<\?xml\s[^>]*>")


def require_within_size(path: Path, size: int) -> None:
    limit = number(os.environ.get(SIZE_VARIABLE, _DEFAULT_MEGABYTES))
    if not limit > 0:
        raise DetectorError(f"{SIZE_VARIABLE} must be a positive number of megabytes.")
    if size > limit * 1e6:
        raise DetectorError(
            f"{path} holds {size / 1e6:,.1f} MB, over the limit of {limit:g} MB for labels. "
            f"Set {SIZE_VARIABLE} to raise it."
        )


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32, with plain line ends."""
    try:
        require_within_size(path, path.stat().st_size)
        content = path.read_bytes()
        text = content.decode(json.detect_encoding(content))
    except OSError as error:
        raise DetectorError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DetectorError(
            f"{path} is in another encoding than {error.encoding.upper()}, at line {line}. Save it as UTF-8."
        ) from error
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a\0")


def parse_json(content: str, path: Path) -> Any:
    if _json_depth(content) > MAX_DEPTH:
        raise _too_deep(path)
    try:
        return json.loads(content, parse_int=str, parse_float=str, parse_constant=str, strict=False)
    except json.JSONDecodeError as error:
        raise DetectorError(
            f"{path} is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}."
        ) from error


def _json_depth(content: str) -> int:
    unescaped = content.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(np.logical_xor.accumulate(quotes) | quotes)]
    opening = (brackets == ord("[")) | (brackets == ord("{"))
    return int(np.cumsum(2 * opening.astype(np.int8) - 1, dtype=np.int32).max(initial=0))


class _PlainTreeBuilder(TreeBuilder):
    """Builds a tree of limited depth, whose names are in lower case and have no namespace."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path, self._depth = path, 0

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise _too_deep(self._path)
        return super().start(_plain(tag), {_plain(name): value for name, value in attributes.items()})

    def end(self, tag: str, /) -> Element:
        self._depth -= 1
        return super().end(_plain(tag))


def _plain(name: str) -> str:
    return name.rpartition("}")[2].lower()


def parse_xml(content: str, path: Path) -> Element:
    if declaration := _XML_DECLARATION.match(content):  # it names an encoding that no longer applies
        content = "\n" * declaration[0].count("\n") + content[declaration.end() :]
    parser = DefusedXMLParser(target=_PlainTreeBuilder(path))
    try:
        parser.feed(content)
        root: Element = parser.close()
    except DefusedXmlException as error:
        raise DetectorError(f"{path} declares XML entities, which are not expanded. Remove them.") from error
    except (ParseError, UnicodeError) as error:
        raise DetectorError(f"{path} is not valid XML: {error}.") from error
    return root


def parse_yaml(content: str, path: Path) -> Any:
    """Every scalar stays a string, so that classes called `no` or `010` keep their names."""
    if len(content) > MAX_YAML_CHARACTERS:
        raise DetectorError(f"{path} is over the limit of {MAX_YAML_CHARACTERS:,} characters for YAML.")
    content = content.expandtabs(2).replace("\xa0", " ")
    try:
        depth = 0
        for event in yaml.parse(content, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise _too_deep(path)
        return yaml.load(content, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or "it holds a character that is not allowed"
        raise DetectorError(f"{path} is not valid YAML{place}: {cause}.") from error


def _too_deep(path: Path) -> DetectorError:
    return DetectorError(f"{path} is nested more than {MAX_DEPTH} levels deep, which no label format needs.")
