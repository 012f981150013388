"""The roofline. A device's ceilings are measured when its tab is first opened."""

from ...runtime.devices import Device
from .. import ceilings
from ..charts.chart import Chart
from ..charts.roofline import roofline
from ..scene import Scene
from ..toolkit import button
from .tab import ChartTab, Host, Job


class RooflineTab(ChartTab):
    title = "Roofline"

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._jobs: dict[Device, Job] = {}
        self._again = button(
            "Measure the ceilings again", lambda: self._measure(host.explorer.position.device)
        )
        self.tools.children = [self._again]

    def _measure(self, device: Device) -> None:
        self._jobs[device] = Job(self.host, lambda closed: ceilings.measure(device, closed))
        self.host.redraw()

    def chart(self, scene: Scene) -> Chart | str:
        device = scene.problem.device
        if not scene.spec.plan.of("flops"):
            self._again.disabled = True
            return (
                "A roofline needs the count of operations. Add a line like: #pragma wb flops 2 * n"
            )
        if device not in ceilings.known and device not in self._jobs:
            self._measure(device)
        job = self._jobs.get(device)
        self._again.disabled = job is not None and job.running
        if job and job.error:
            return job.error
        if device not in ceilings.known:
            return f"Measuring the memory and the arithmetic of {device}…"
        return roofline(scene, ceilings.known[device])
