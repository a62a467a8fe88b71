"""Runs podloop against a real containerd on throw-away nodes."""

from throwaway.machine import NODE_IP, NODE_NAME, Machine, isolate, why_unavailable
from throwaway.node import BUILD, CRI_ENDPOINT, MANIFESTS
from throwaway.tools import get, sh, stays, until

from . import images
from .manifests import IDLE, SERVE, Json, container, fast, file_exists, lines, pod, report, shared
from .node import Node, condition, is_ready
from .target import Target

__all__ = [
    "BUILD", "CRI_ENDPOINT", "IDLE", "MANIFESTS", "NODE_IP", "NODE_NAME", "SERVE",
    "Json", "Machine", "Node", "Target",
    "condition", "container", "fast", "file_exists", "get", "images", "is_ready", "isolate", "lines", "pod", "report",
    "sh", "shared", "stays", "until", "why_unavailable",
]
