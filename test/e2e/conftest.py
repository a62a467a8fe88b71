"""Fixtures for tests on real containerd: PODLOOP_BUILD=build /usr/bin/python3 -m pytest test/e2e -n 2"""

import os
from collections.abc import Callable, Generator, Iterator
from typing import Any

import pytest
from harness import MANIFESTS, Node, isolate, why_unavailable

_live_nodes: list[Node] = []


@pytest.hookimpl(tryfirst=True)
def pytest_configure() -> None:
    if not why_unavailable():
        isolate()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    result = (yield).get_result()
    for node in _live_nodes if result.failed else []:
        if (node.logs / "agent.log").exists():
            result.sections.append((f"the end of {node.logs}/agent.log", node.log()[-4000:]))


@pytest.fixture(scope="session")
def real_containers() -> None:
    """Skips the test where containers cannot run. In CI that is a failure."""
    if reason := why_unavailable():
        if os.environ.get("CI") == "true":
            pytest.fail(reason)
        pytest.skip(reason)


def _node_maker(folders: pytest.TempPathFactory) -> Iterator[Callable[..., Node]]:
    nodes: list[Node] = []

    def make(**options: Any) -> Node:
        nodes.append(Node(folders.mktemp("node"), **options))
        _live_nodes.append(nodes[-1])
        return nodes[-1]

    yield make
    for node in reversed(nodes):
        _live_nodes.remove(node)
        node.close()
    reports = [node.log() for node in nodes if (node.logs / "agent.log").exists()]
    assert not [text for text in reports if "Sanitizer" in text or ": runtime error: " in text], "a sanitizer spoke"


@pytest.fixture
def make_node(real_containers: None, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Node]]:
    """Makes nodes with Node's options and no agent yet. They end with the test."""
    yield from _node_maker(tmp_path_factory)


@pytest.fixture(scope="module")
def make_module_node(real_containers: None, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Node]]:
    """The same for a module's own fixtures. They end with the module."""
    yield from _node_maker(tmp_path_factory)


@pytest.fixture
def fresh_node(make_node: Callable[..., Node]) -> Node:
    """A node of the test's own, on which it starts the agent itself."""
    return make_node()


@pytest.fixture(scope="module")
def module_node(make_module_node: Callable[..., Node]) -> Node:
    """The node behind `node`. A module overrides this fixture to configure the agent differently."""
    node = make_module_node()
    node.start_agent()
    return node


@pytest.fixture
def node(module_node: Node) -> Iterator[Node]:
    """A node with a running agent that the module's tests share, so each needs pod names of its own."""
    module_node.enter()
    before = set(MANIFESTS.iterdir())
    yield module_node
    module_node.enter()
    for file in set(MANIFESTS.iterdir()) - before:
        if not file.is_dir():
            file.unlink()
    assert module_node.agent.poll() is None, "the agent has exited"
