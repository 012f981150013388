"""The `clblast` export."""

from ..request import Output, Request


def render(request: Request) -> Output:
    raise NotImplementedError
