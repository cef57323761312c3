from tests.api.conftest import runtime

__all__ = ["runtime"]
