"""Checks the folders' layering, with no build: .ci/layers.py [CHECKOUT]

A folder includes only from itself and from what its CMake target links, directly or not. No folders link each other
in a cycle. Nothing outside test/ links a folder of test/, and nothing in packaging/ names one.
"""

import graphlib
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from posixpath import dirname, normpath

Tree = Mapping[str, str]  # Each file's text, by its path from the top of the checkout.

CALL = re.compile(r"\b(podloop_library|podloop_test|podloop_program|target_link_libraries)\(([^)]*)\)")
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')
FUZZER_LINKS = re.compile(r"^// Links: (.*)", re.MULTILINE)
# As a path, or as a part that Python joins to one. "example.test/" is a domain.
TEST_PATH = re.compile(r"""(?<![\w.-])test/|/test\b(?![\w.-])|/\s*["']test["']|^\s*(from|import)\s+test\b""")


class Targets:
    """What the CMakeLists say of each folder."""

    def __init__(self, tree: Tree) -> None:
        self.folder_of: dict[str, str] = {}
        named: dict[str, set[str]] = {}
        for path, text in tree.items():
            if not path.endswith("/CMakeLists.txt"):
                continue
            folder = dirname(path)
            named[folder] = set()
            for function, arguments in CALL.findall(re.sub("#.*", "", text)):
                name, *libraries = arguments.split()
                if function == "podloop_library":
                    self.folder_of[name] = folder
                if function == "podloop_test":
                    libraries.append("test_support")
                if not name.startswith("${") or folder != "test":  # That one is the body of podloop_test().
                    named[folder].update(libraries)
        self.links = {folder: self.folders(names) - {folder} for folder, names in named.items()}

    def folders(self, names: set[str]) -> set[str]:
        return {self.folder_of[name] for name in names if name in self.folder_of}

    def reach(self, folders: set[str]) -> set[str]:
        reached: set[str] = set()
        while folders:
            reached |= folders
            folders = {linked for folder in folders for linked in self.links.get(folder, ())} - reached
        return reached


def link_faults(targets: Targets) -> Iterator[str]:
    try:
        graphlib.TopologicalSorter(targets.links).prepare()
    except graphlib.CycleError as error:
        yield "these folders link each other in a cycle: " + " -> ".join(reversed(error.args[1]))
    for folder, links in targets.links.items():
        for linked in sorted(links):
            if linked.startswith("test/") and not folder.startswith("test/"):
                yield f"{folder}/CMakeLists.txt: links {linked}, which is for tests"


def include_faults(tree: Tree, targets: Targets) -> Iterator[str]:
    for path, text in tree.items():
        if not path.endswith((".h", ".cc")):
            continue
        folder = dirname(path)
        own_links = targets.folders(set(" ".join(FUZZER_LINKS.findall(text)).split()))
        allowed = targets.reach({folder} | own_links)
        for number, line in enumerate(text.splitlines(), 1):
            match = INCLUDE.match(line)
            if match is None or (match[1] == "<" and match[2] not in tree):
                continue
            if dirname(normpath(match[2])) not in allowed:
                yield f"{path}:{number}: includes {match[2]}, whose folder {folder}/CMakeLists.txt does not link"


def packaging_faults(tree: Tree) -> Iterator[str]:
    for path, text in tree.items():
        if path.startswith("packaging/"):
            for number, line in enumerate(text.splitlines(), 1):
                if TEST_PATH.search(line):
                    yield f"{path}:{number}: packaging/ must not use test/"


def faults(tree: Tree) -> list[str]:
    targets = Targets(tree)
    return [*link_faults(targets), *include_faults(tree, targets), *packaging_faults(tree)]


def read_checkout(root: Path) -> Tree:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    paths = subprocess.check_output(listing, cwd=root, text=True).split("\0")
    return {path: (root / path).read_text(errors="replace") for path in paths if (root / path).is_file()}


def main() -> int:
    found = faults(read_checkout(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]))
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
