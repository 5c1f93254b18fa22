import pytest
from installing import BUILD, run


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation that has been moved since it was made."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "before")
    return (folder / "before").rename(folder / "after")


@pytest.fixture(scope="session")
def libraries(prefix):
    return next(prefix.rglob("libsurd.a")).parent
