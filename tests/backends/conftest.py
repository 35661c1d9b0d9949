from tests.adaptation.conftest import activation, device, dims  # noqa: F401
