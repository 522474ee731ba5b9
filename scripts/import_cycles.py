"""Fails if Rust modules import each other in a cycle.

A file imports a module if a `use` line or a path in its code leads there. Re-exports count, so a
file whose parent re-exports from it must name its siblings directly. Two levels are checked:
files, and sibling folders, each taken with all that it holds. Unit tests are left out.

Give a folder or file name, such as `sampling`, to list only the cycles that touch it.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
Module = tuple[str, ...]
Graph = dict[Module, set[Module]]

COMMENT_OR_TEXT = re.compile(r"""//[^\n]*|r(#+)".*?"\1|'\\?"'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
INLINE_TESTS = re.compile(r"#\[cfg\((all\()?test\b[^\n]*\n(pub(\(\w+\))? )?mod \w+ \{.*", re.DOTALL)
TEST_MODULE = re.compile(r"#\[cfg\((?:all\()?test\b[^\n]*\n(?:#[^\n]*\n)*(?:pub )?mod (\w+);")
USE = re.compile(r"\buse ([^;]+);")
PATH = re.compile(r"\b\w+(?:::\w+)+")


def modules_of(source: Path) -> dict[Module, str]:
    """Returns the code of each module of one crate, without comments, strings and tests."""
    texts: dict[Module, str] = {}
    for file in sorted(source.rglob("*.rs")):
        parts = file.relative_to(source).with_suffix("").parts
        is_parent = parts[-1] == "mod" or parts in [("lib",), ("main",)]
        texts[parts[:-1] if is_parent else parts] = file.read_text()
    tests = [(*name, test) for name, text in texts.items() for test in TEST_MODULE.findall(text)]
    return {
        name: COMMENT_OR_TEXT.sub("", INLINE_TESTS.sub("", text))
        for name, text in texts.items()
        if not any(name[: len(test)] == test for test in tests)
    }


def paths_of_use(tree: str) -> Iterator[list[str]]:
    """Expands `a::{b, c::d}` to `a::b` and `a::c::d`."""
    prefixes: list[list[str]] = [[]]
    path: list[str] = []
    for token in [*re.findall(r"\w+|[{},]", re.sub(r"\bas \w+", "", tree)), ","]:
        if token == "{":
            prefixes.append(prefixes[-1] + path)
            path = []
        elif token in ",}":
            if path:
                yield prefixes[-1] + path
            path = []
            if token == "}":
                prefixes.pop()
        else:
            path.append(token)


def resolve(path: list[str], here: Module, modules: dict[Module, str]) -> Module | None:
    """Returns the innermost module that `path` leads through, or None for another crate's."""
    if path[0] not in ("crate", "self", "super") and (*here, path[0]) not in modules:
        return None
    for name in path:
        if name == "crate":
            here = ()
        elif name == "super":
            here = here[:-1]
        elif (*here, name) in modules:
            here = (*here, name)
        elif name != "self":
            break
    return here


def imports_of(modules: dict[Module, str]) -> Graph:
    graph: Graph = {}
    for name, code in modules.items():
        paths = [path for tree in USE.findall(code) for path in paths_of_use(tree)]
        paths += [path.split("::") for path in PATH.findall(USE.sub("", code))]
        targets = {resolve(path, name, modules) for path in paths}
        graph[name] = {target for target in targets if target is not None and target != name}
    return graph


def between_siblings(graph: Graph) -> Graph:
    """Lifts each import to the two sibling files or folders that hold its ends."""
    lifted: Graph = defaultdict(set)
    for name, targets in graph.items():
        for target in targets:
            depths = range(1, min(len(name), len(target)) + 1)
            if depth := next((depth for depth in depths if name[:depth] != target[:depth]), None):
                lifted[name[:depth]].add(target[:depth])
    return dict(lifted)


def reachable(graph: Graph, start: Module) -> set[Module]:
    seen: set[Module] = set()
    waiting = [start]
    while waiting:
        new = graph.get(waiting.pop(), set()) - seen
        seen |= new
        waiting += new
    return seen


def describe_cycles(graph: Graph) -> set[str]:
    """Describes each group of modules that can all reach each other, with the imports within it."""
    reach = {name: reachable(graph, name) for name in graph}
    groups = {
        frozenset(other for other in reach[name] if name in reach.get(other, set()))
        for name in graph
    }

    def line(name: Module, group: frozenset[Module]) -> str:
        targets = ", ".join("::".join(it) or "crate" for it in sorted(graph[name] & group))
        return f"  {'::'.join(name) or 'crate'} imports {targets}"

    return {"\n".join(line(name, group) for name in sorted(group)) for group in groups if group}


def main() -> int:
    wanted = sys.argv[1:] or [""]
    found = 0
    for source in [ROOT / "src", *ROOT.glob("crates/*/src"), ROOT / "cargo-latency/src"]:
        graph = imports_of(modules_of(source))
        for cycle in sorted(describe_cycles(graph) | describe_cycles(between_siblings(graph))):
            text = f"A cycle in {source.relative_to(ROOT)}:\n{cycle}"
            if any(name in text for name in wanted):
                print(text)
                found += 1
    print(f"{found} import cycles")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
