"""Runs podloop against a real containerd on throw-away nodes."""

from . import images
from .machine import NODE_IP, NODE_NAME, Machine, isolate, why_unavailable
from .manifests import IDLE, SERVE, Json, container, fast, file_exists, lines, pod, report, shared
from .node import BUILD, CRI_ENDPOINT, MANIFESTS, Node, condition, is_ready
from .target import Target
from .tools import get, sh, stays, until

__all__ = [
    "BUILD", "CRI_ENDPOINT", "IDLE", "MANIFESTS", "NODE_IP", "NODE_NAME", "SERVE",
    "Json", "Machine", "Node", "Target",
    "condition", "container", "fast", "file_exists", "get", "images", "is_ready", "isolate", "lines", "pod", "report",
    "sh", "shared", "stays", "until", "why_unavailable",
]
