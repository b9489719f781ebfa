"""Reports: single HTML files that open offline. `run` holds what is particular to a search."""

from pathlib import Path

from evo_coordinator.store.folder import OpenRun

__all__ = ["write_report"]


def write_report(run: OpenRun, target: Path, *, with_images: bool) -> None:
    """A user's own pictures, paths, host names and tracebacks appear only `with_images`."""
    from evo_coordinator.report.page import require_writable, write_page
    from evo_coordinator.report.run.sections import sections

    require_writable(target)
    write_page(target, "run.html", sections(run, with_images), private=with_images)
