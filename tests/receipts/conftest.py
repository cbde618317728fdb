import pytest

from gnnserve.receipts import Extractor


@pytest.fixture(scope="session")
def extractor():
    return Extractor(device="cpu", threads=1)
