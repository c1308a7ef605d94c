import pytest
import real_data
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    """The real data sets, which are kept outside the repository."""
    if not real_data.FOLDER.is_dir():
        pytest.skip("the real data sets are absent")
    return real_data.FOLDER
