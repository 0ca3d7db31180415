"""Fails if Rust files import each other in a circle, or if too much of the API is hidden.

A file imports the file that defines a name which it uses, whatever re-exports lie between. Tests
may import anything.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

MOST_HIDDEN = 20
ROOT = Path(__file__).parent.parent

Name = tuple[str, ...]

IGNORED = re.compile(r'//[^\n]*|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'', re.DOTALL)
TESTS = re.compile(r"^#\[cfg\((?:all\()?test\b.*\n(?:pub\S* )?mod \w+ \{.*", re.M | re.DOTALL)
USE = re.compile(r"(\bpub(?:\([^)]*\))? )?\buse ([^;]+);")


def leaves(tree: str) -> Iterator[tuple[Name, str]]:
    """Each path of a `use`, and the name that it brings in."""
    stack: list[Name] = [()]
    path: Name = ()
    alias = ""
    for token in re.findall(r"as \w+|\w+|[{},*]", tree + ","):
        if token == "{":
            stack.append(stack[-1] + path)
            path = ()
        elif token in ",}":
            if path:
                whole = stack[-1] + (() if path == ("self",) else path)
                yield whole, alias or whole[-1]
            path, alias = (), ""
            if token == "}":
                stack.pop()
        elif token.startswith("as "):
            alias = token[3:]
        else:
            path += (token,)


class Crate:
    def __init__(self, source: Path) -> None:
        def module(path: Path) -> Name:
            parts = path.relative_to(source).with_suffix("").parts
            return parts[:-1] if parts[-1] in ("mod", "lib") else parts

        self.files = {module(path): path for path in source.rglob("*.rs")}
        self.code = {
            module: TESTS.sub("", IGNORED.sub("", path.read_text()))
            for module, path in self.files.items()
        }
        self.imported = {
            module: {name: path for _, tree in USE.findall(code) for path, name in leaves(tree)}
            for module, code in self.code.items()
        }

    def definer(self, module: Name, path: Name) -> Name | None:
        """The module that defines what `path` names inside `module`, if this crate does."""
        first, rest = path[0], path[1:]
        steps = {"crate": (), "self": module, "super": module[:-1]}
        inner = steps.get(first, (*module, first))
        # A module may share its name with a function that is taken from it.
        is_function = self.imported[module].get(first, ())[-2:] == (first, first)
        if inner in self.files and (rest or not is_function):
            return (self.definer(inner, rest) or inner) if rest else inner
        target = self.imported[module].get(first)
        if target is None or (target[0] == first and (*module, first) not in self.files):
            return None
        return self.definer(module, target + rest)

    def imports(self, module: Name) -> set[Name]:
        code = self.code[module]
        body = USE.sub("", code)
        words = set(re.findall(r"\w+", body))
        paths = [path for name, path in self.imported[module].items() if name in words]
        # A trait is used through its methods, and not by name.
        own = [leaves(tree) for public, tree in USE.findall(code) if not public]
        paths += [path for tree in own for path, name in tree if name[0].isupper()]
        paths += [tuple(path.split("::")) for path in re.findall(r"\w+(?:::\w+)+", body)]
        found = {self.definer(module, path) for path in paths}
        return {other for other in found if other is not None and other != module}


def main() -> None:
    faults = []
    sources = [ROOT / "src", ROOT / "python/src", *ROOT.glob("crates/*/src")]
    for crate in map(Crate, sources):
        graph = {module: crate.imports(module) for module in crate.files if "tests" not in module}
        while True:
            try:
                graphlib.TopologicalSorter(graph).prepare()
                break
            except graphlib.CycleError as error:
                circle = error.args[1][::-1]
                graph[circle[0]].remove(circle[1])
                names = (str(crate.files[module].relative_to(ROOT)) for module in circle)
                faults.append("a circle of imports: " + " -> ".join(names))

    code = "".join(path.read_text() for source in sources for path in source.rglob("*.rs"))
    hidden = re.findall(r"#\[doc\(hidden\)\]\s*(.*)", code)
    if len(hidden) > MOST_HIDDEN:
        faults.append(f"{len(hidden)} items are doc(hidden), and the limit is {MOST_HIDDEN}")
    faults += [f"a whole module is hidden: {item}" for item in hidden if " mod " in item]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
