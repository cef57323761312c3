from tests.cli.conftest import ortlet  # noqa: F401 (a fixture)
