"""Fails if sibling modules of one crate import each other, directly or through others.

Cargo forbids cycles between crates, but not inside one. A module may use its parent and its children freely.
"""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]

COMMENT_OR_STRING = re.compile(r'//[^\n]*|r#".*?"#|\'"\'|"(?:\\.|[^"\\])*"', re.DOTALL)
USE = re.compile(r"\buse\s+([^;]+);")
INLINE_PATH = re.compile(r"(?<![\w:])[a-z_]+(?:::\w+)+")
INNERMOST_GROUP = re.compile(r"((?:\w+::)*)\{([^{}]*)\}")


def flatten(tree: str) -> Iterator[tuple[str, Module]]:
    """Yields the local name and the path of each leaf of a `use` tree."""
    while group := INNERMOST_GROUP.search(tree):
        leaves = ",".join(group[1] + leaf.strip() for leaf in group[2].split(",") if leaf.strip())
        tree = tree[: group.start()] + leaves + tree[group.end() :]
    for leaf in tree.split(","):
        path, _, alias = leaf.strip().removesuffix("::self").partition(" as ")
        segments = tuple(path.split("::"))
        yield alias or segments[-1], segments


class Crate:
    """The modules of one crate, without their tests."""

    def __init__(self, source: Path) -> None:
        self.code: dict[Module, str] = {}
        for file in source.rglob("*.rs"):
            module = tuple(part for part in file.relative_to(source).with_suffix("").parts if part != "mod")
            if "tests" not in module and module != ("main",):
                code = re.split(r"#\[cfg\(test\)\]\nmod \w+ \{", file.read_text())[0]
                self.code[() if module == ("lib",) else module] = COMMENT_OR_STRING.sub("", code)
        self.imports = {
            module: dict(leaf for tree in USE.findall(code) for leaf in flatten(tree))
            for module, code in self.code.items()
        }

    def resolve(self, module: Module, path: Module, depth: int = 0) -> Module:
        """Returns the module that defines what `path` names in `module`, following re-exports."""
        for segment in path:
            if segment in ("crate", "super"):
                module = () if segment == "crate" else module[:-1]
            elif (*module, segment) in self.code:
                module = (*module, segment)
            elif (target := self.imports[module].get(segment)) and depth < 8:
                module = self.resolve(module, target, depth + 1)
                if module[-1:] != target[-1:]:
                    break
            elif segment != "self":
                break
        return module

    def cycle(self) -> list[Module] | None:
        """Returns one cycle of siblings, if there is any."""
        graph: defaultdict[Module, set[Module]] = defaultdict(set)
        for module, code in self.code.items():
            inline = [tuple(path.split("::")) for path in INLINE_PATH.findall(USE.sub("", code))]
            for path in [*self.imports[module].values(), *inline]:
                target = self.resolve(module, path)
                forks = [at for at, (ours, theirs) in enumerate(zip(module, target, strict=False)) if ours != theirs]
                if forks:
                    graph[target[: forks[0] + 1]].add(module[: forks[0] + 1])
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            return list(reversed(error.args[1]))
        return None


def main() -> int:
    """Checks every crate of the checkout."""
    root = Path(__file__).resolve().parent.parent
    libraries = [file for depth in range(4) for file in root.glob("*/" * depth + "src/lib.rs")]
    status = 0
    for library in sorted(file for file in libraries if "target" not in file.relative_to(root).parts):
        if cycle := Crate(library.parent).cycle():
            chain = " uses ".join("::".join(module) for module in cycle)
            print(f"{library.parent.relative_to(root)}: {chain}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
