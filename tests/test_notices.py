import threading
import warnings

import pytest

from speechzoo import SpeechZooWarning
from speechzoo.notices import collect_warnings, warn


def test_only_the_collecting_threads_warnings_are_collected():
    with pytest.warns(SpeechZooWarning) as issued:
        shown_by = warnings.showwarning
        with collect_warnings() as collected:
            warn("mine")
            other = threading.Thread(target=warn, args=["another thread's"])
            other.start()
            other.join()
            assert warnings.showwarning is shown_by
        warn("afterwards")
    assert collected == ["mine"]
    assert [str(each.message) for each in issued] == ["another thread's", "afterwards"]
