import pytest
from tests.cli.conftest import ortlet  # noqa: F401
from tests.full.reduce.project import CATALOG


@pytest.fixture(scope="session")
def catalog():
    return CATALOG
