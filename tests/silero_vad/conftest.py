import pytest
import torch


@pytest.fixture(scope="session")
def package():
    """The original's package, whose import sets torch to one thread."""
    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)
    return silero_vad
