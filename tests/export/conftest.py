import pytest

from tests.support.example_model import create_example_model


@pytest.fixture
def model():
    return create_example_model()
