"""The images that a test's node has, and the way to make more."""

from throwaway.images import PAUSE, load

__all__ = ["BUSYBOX", "PAUSE", "load"]

BUSYBOX = "e2e.test/busybox:1"
