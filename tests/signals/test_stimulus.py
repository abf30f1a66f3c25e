import numpy as np

from labdpd.signals.stimulus import Stimulus


def save_and_load(stimulus, directory):
    np.savez(directory / "stimulus.npz", **stimulus.to_arrays())
    with np.load(directory / "stimulus.npz") as arrays:
        return Stimulus.from_arrays(dict(arrays))


def build_stimulus(signal, samples, nr_signal):
    return Stimulus(
        samples=samples,
        reference=signal.samples,
        active_mask=np.ones(len(samples), bool),
        sample_rate_hz=signal.sample_rate_hz,
        channel_plan=signal.channel_plan,
        nr_signal=nr_signal,
    )


def test_stimulus_round_trip_preserves_nr_signal(signal, tmp_path):
    loaded = save_and_load(build_stimulus(signal, signal.samples, signal), tmp_path)
    assert (loaded.nr_signal.frame, loaded.nr_signal.modulation) == (signal.frame, "64qam")
    np.testing.assert_array_equal(loaded.nr_signal.grid, signal.grid)


def test_stimulus_round_trip_preserves_distinct_reference(signal, tmp_path):
    loaded = save_and_load(build_stimulus(signal, 1j * signal.samples, None), tmp_path)
    assert (loaded.sample_rate_hz, loaded.channel_plan, loaded.nr_signal) == (92.16e6, signal.channel_plan, None)
    np.testing.assert_array_equal(loaded.samples, 1j * signal.samples)
    np.testing.assert_array_equal(loaded.reference, signal.samples)


def test_stimulus_omits_reference_identical_to_samples(signal):
    assert "reference" not in build_stimulus(signal, signal.samples, None).to_arrays()
