"""The roofline. A device's ceilings are measured when its tab is first opened."""

from functools import partial

from ...runtime.devices import Device
from ...runtime.registry import is_untimed
from .. import ceilings
from ..ceilings import Unit
from ..charts.chart import Chart
from ..charts.roofline import roofline
from ..scene import Scene
from ..toolkit import button
from .tab import ChartTab, Host, Job


class RooflineTab(ChartTab):
    title = "Roofline"

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._jobs: dict[tuple[Device, str], Job] = {}
        #: That of the latest configuration which was built.
        self._unit = Unit("fp32", "float")
        self._again = button(
            "Measure the ceilings again", lambda: self._measure(host.explorer.position.device)
        )
        self.tools.children = [self._again]

    def _measure(self, device: Device) -> None:
        work = partial(ceilings.measure, device, self._unit)
        self._jobs[device, self._unit.probe] = Job(self.host, work)
        self.host.redraw()

    def chart(self, scene: Scene) -> Chart | str:
        device = scene.problem.device
        if is_untimed(device.backend):
            self._again.disabled = True
            return f"A roofline needs a time, and {device} gives none."
        if not scene.spec.plan.of("flops"):
            self._again.disabled = True
            return (
                "A roofline needs the count of operations. Add a line like: #pragma wb flops 2 * n"
            )
        if scene.trial and scene.trial.fingerprint:
            self._unit = ceilings.unit_of(scene)
        roof, key = ceilings.measured(device, self._unit), (device, self._unit.probe)
        if roof is None and key not in self._jobs and not scene.pending:
            self._measure(device)
        job = self._jobs.get(key)
        self._again.disabled = job is not None and job.running
        if job and job.error:
            return job.error
        if roof is None:
            return f"Measuring the memory and the {self._unit.name} arithmetic of {device}…"
        return roofline(scene, roof)
