from tests.cli.conftest import ortlet  # noqa: F401
