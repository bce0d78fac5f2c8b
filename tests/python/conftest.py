import pytest
from hypothesis import HealthCheck, settings
from places import PAIRS, PLACES, open_place

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", params=PLACES)
def place(request):
    """Each kind of array in turn."""
    return open_place(request.param)


@pytest.fixture(scope="session", params=PAIRS, ids="<-".join)
def pair(request):
    """The kinds of a destination and a source."""
    return tuple(map(open_place, request.param))
