"""What went into the compiler, and what came out."""

from functools import lru_cache

from markupsafe import Markup

from ...runtime.errors import WorkbenchError
from .. import listings
from ..markup import placeholder, scrolling
from ..scene import Scene
from .tab import TextTab

_code = lru_cache(maxsize=4)(listings.code)


class SourceTab(TextTab):
    title = "Source"

    def html(self, scene: Scene) -> Markup:
        try:
            return scrolling(_code(scene.problem.render(scene.config)))
        except WorkbenchError as error:
            return placeholder(str(error))


class BuildTab(TextTab):
    title = "Build"

    def html(self, scene: Scene) -> Markup:
        if scene.trial is None:
            return placeholder("Building…" if scene.pending else "This configuration can't run.")
        return scrolling(listings.build_report(scene.trial))
