import pytest

from tests.install.installs import Install


@pytest.fixture
def base_install(wheel, tmp_path):
    """Without extras, and with nothing compiled."""
    return Install(tmp_path, wheel.as_uri())
