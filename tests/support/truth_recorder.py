"""Access to the simulator's true signals during runs with `simulate=True`, which do not return their simulator."""

from contextlib import contextmanager
from unittest import mock

from labdpd.bench import simulation
from labdpd.core.events import CaptureAcquired

TRUTH_CAPACITY = 1000  # exceeds the capture count of any recorded run


class TruthRecorder:
    """The truth of each stored capture, by its file name. `record_event` must be the run's `on_event`.

    Attributes:
        simulator: The latest simulator.
        dc_powers_w: The true DC power at the drain during each capture.
    """

    def __init__(self):
        self.simulator = None
        self.dc_powers_w = {}
        self._captures = {}

    def record_event(self, event):
        if isinstance(event, CaptureAcquired):
            state = self.simulator.state
            self.dc_powers_w[event.file] = state.drain_v * state.drain_a
            self._captures[event.file] = (self.simulator, self.simulator.captures - 1)

    def compute_truth(self, capture_file):
        simulator, capture_index = self._captures[capture_file]
        return simulator.compute_capture_truth(capture_index)


@contextmanager
def record_truth():
    """Yield a `TruthRecorder` of the simulators that are created within the block."""
    recorder, create_simulator = TruthRecorder(), simulation.create_simulator

    def create_recorded_simulator(setup, **options):
        recorder.simulator = create_simulator(setup, **options | {"truth_capacity": TRUTH_CAPACITY})
        return recorder.simulator

    with mock.patch.object(simulation, "create_simulator", create_recorded_simulator):
        yield recorder
