from tests.segmenting.conftest import model  # noqa: F401
