"""The YAML at the head of a Markdown file, as people write it."""

import json
import re

import yaml

from engine.core.values import Data, json_bytes

MOST_EXPANDED = 2_000_000
"""Characters, with each alias written out."""
_A_NODE = 20
_FENCED = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_UNQUOTED = re.compile(r"^([\w-]+):[ \t]+([^\s\"'|>&!].*(?:\n[ \t]+\S.*)*)", re.MULTILINE)


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {}  # A name such as `no`, `1.10` or `2024-13-01` stays as written.


def split_front_matter(text: str) -> tuple[Data, str]:
    """Its fields and its body. Raises ValueError, with the cause."""
    if not (found := _FENCED.match(text)):
        if text.lstrip().startswith("---"):
            raise ValueError("its front matter never ends; close it with a line of ---")
        return {}, text.strip()
    try:
        try:
            fields = _loaded(found[1])
        except yaml.YAMLError:
            # Many published descriptions hold a colon and no quotes, and agents take them.
            fields = _loaded(_UNQUOTED.sub(_with_quotes, found[1]))
        plain = json.loads(json_bytes(json.loads(json.dumps(fields, default=str))))
    except yaml.MarkedYAMLError as error:
        line = text.count("\n", 0, found.start(1)) + 1
        line += error.problem_mark.line if error.problem_mark else 0
        raise ValueError(f"line {line} is not valid YAML ({error.problem!s:.200})") from None
    except (yaml.YAMLError, RecursionError, TypeError, LookupError, AttributeError):
        raise ValueError("its front matter is not plain YAML, or is nested too deeply") from None
    if not isinstance(plain, dict):
        raise ValueError("its front matter must be lines of KEY: VALUE")
    return plain, text[found.end() :].strip()


def _with_quotes(found: re.Match[str]) -> str:
    quoted = json.dumps(" ".join(found[2].split()), ensure_ascii=False)
    return f"{found[1]}: {quoted}" + "\n" * found[2].count("\n")


def _loaded(text: str) -> object:
    loader = _Loader(text)
    try:
        if (root := loader.get_single_node()) is None:
            return {}
        _check_size(root)
        return loader.construct_document(root)
    finally:
        loader.dispose()


def _check_size(root: yaml.Node) -> None:
    waiting, size = [root], 0
    while waiting:
        node = waiting.pop()
        size += len(node.value) * (1 if isinstance(node, yaml.ScalarNode) else _A_NODE)
        if size > MOST_EXPANDED:
            raise ValueError("its front matter is too large once its aliases are written out")
        if isinstance(node, yaml.MappingNode):
            waiting += [each for pair in node.value for each in pair]
        elif isinstance(node, yaml.SequenceNode):
            waiting += node.value
