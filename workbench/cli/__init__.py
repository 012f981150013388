"""The `workbench` command.

Exit status: 0 done; 1 the kernel failed or nothing was found; 2 bad usage or input, or too little
memory; 130 interrupted.

The commands are imported on first use, so that Ctrl-C is handled while they load.
"""

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def __getattr__(name: str) -> "Any":
    if name == "app":
        return import_module(".commands", __name__).app
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


def main() -> None:
    try:
        from .interrupts import handling_interrupts

        with handling_interrupts():
            from .commands import app

            app(prog_name="workbench")
    except KeyboardInterrupt:
        raise SystemExit(130) from None
