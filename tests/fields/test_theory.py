"""Small versions of the validations in runs/, against linear kinetic theory."""

import importlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import newton
from scipy.special import wofz


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "runs")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    return importlib.import_module


def plasma_dispersion(argument):
    return 1j * np.sqrt(np.pi) * wofz(argument)


def root_along_b(wave, guess):
    """Left-handed for a positive frequency, as in parallel_wave.py. The electrons move with the ions' mean drift."""
    k = wave.wavenumber

    def residual(frequency):
        total = k**2
        for peak in wave.peaks:
            shifted, spread = frequency - k * peak.drift, abs(k) * np.sqrt(2 * peak.temperature)
            argument = (shifted - 1) / spread
            response = plasma_dispersion(argument)
            ions = shifted / spread * response + (peak.anisotropy - 1) * (1 + argument * response)
            total += peak.density * (shifted - ions)
        return total

    return newton(residual, complex(guess))


def test_the_expected_values_are_roots_of_the_dispersion_relations(script):
    whistler, cyclotron, acoustic = map(script, ("whistler", "ion_cyclotron", "ion_acoustic"))
    assert root_along_b(whistler.WHISTLER, -1.6) == pytest.approx(-whistler.FREQUENCY, abs=1e-4)
    expected = complex(cyclotron.FREQUENCY, cyclotron.RATE)
    assert root_along_b(cyclotron.ION_CYCLOTRON, 0.5) == pytest.approx(expected, abs=1e-4)
    guesses = (-0.35 + 0.2j, 0.55 + 0.15j, -0.14 + 0.1j)
    for (wave, rate), guess in zip(script("instabilities").RATES.values(), guesses, strict=True):
        assert root_along_b(wave, guess).imag == pytest.approx(rate, abs=1e-4)
    argument = newton(lambda argument: 1 + 10 * (1 + argument * plasma_dispersion(argument)), 2.6 + 0j)
    assert np.sqrt(2) * argument == pytest.approx(complex(acoustic.FREQUENCY, acoustic.RATE), abs=1e-4)


@pytest.mark.parametrize("subcycles", [1, 10, 50])
def test_a_whistler_keeps_its_frequency_and_does_not_grow(script, subcycles):
    whistler = script("whistler")
    mode = replace(whistler.WHISTLER, cells=40, duration=1.5, resolution=1.5, max_subcycles=subcycles).measure()
    assert mode.simulation.totals()["field_subcycles"] == pytest.approx(subcycles, rel=0.1)
    assert -mode.frequency.real == pytest.approx(1.6234, rel=0.02)
    assert -0.04 < mode.frequency.imag < 0


def test_the_ion_cyclotron_wave_has_its_frequency(script):
    mode = replace(script("ion_cyclotron").ION_CYCLOTRON, cells=32, resolution=2, duration=22).measure()
    assert mode.frequency.real == pytest.approx(0.5164, rel=0.02)


def test_the_ion_acoustic_wave_has_its_frequency_and_damping(script):
    mode = script("ion_acoustic").measure(cells=32, duration=14)
    assert mode.frequency.real == pytest.approx(3.7288, rel=0.02)
    assert mode.frequency.imag == pytest.approx(-0.0583, rel=0.05)


def test_an_anisotropy_of_three_has_its_growth_rate(script):
    mode = replace(script("instabilities").ANISOTROPY, cells=36, resolution=3, duration=20, settled=8).measure()
    assert mode.frequency.imag == pytest.approx(0.1532, rel=0.05)
