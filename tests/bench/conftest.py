import pytest

from tests.support.fake_instruments import FakeBench


@pytest.fixture
def create_fake_bench():
    """Return a function that creates a `FakeBench`. A safety violation on any of them fails the test."""
    benches = []

    def create_bench(overrides=None, **options):
        benches.append(FakeBench(overrides, **options))
        return benches[-1]

    yield create_bench
    assert [violation for bench in benches for violation in bench.violations] == []


@pytest.fixture
def fake(create_fake_bench):
    return create_fake_bench()
