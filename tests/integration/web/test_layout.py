"""Where things lie on the screen, and that they stay there."""

import itertools

import pytest

from tests.audio.builders import encoded, speech
from tests.integration.web.helpers import in_both_browsers, load, score, write

pytestmark = pytest.mark.integration

# After scrolling to the end: where each heading's text lies, and the last row's score under it.
MEASURE_THE_HEADINGS = """{
  scrollTo(0, document.body.scrollHeight);
  const box = (node) => node.getBoundingClientRect().toJSON();
  const last = document.querySelector("tbody tr:last-child");
  ({
    scrolled: scrollY,
    overflow: document.documentElement.scrollWidth - innerWidth,
    headings: [...document.querySelectorAll("thead button")].map((button) => ({
      text: box(button),
      cell: box(button.parentElement),
      size: parseFloat(getComputedStyle(button).fontSize),
      arrow: getComputedStyle(button, "::after").content,
    })),
    scores: [...last.querySelectorAll(".score")].map(box),
    numbers: [...last.querySelectorAll("data")].map(box),
  });
}"""


def place(step, selector):
    source = f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()"
    return step("evaluate", source).value


@in_both_browsers
def test_headings_stay_in_view_whole_and_above_their_scores(step, nisqa, tmp_path):
    clip = encoded(speech()[8000:11200], 16000)
    load(step, nisqa)
    score(step, write(tmp_path, {f"{'long_name_' * 5}{index}.wav": clip for index in range(16)}))
    for width in (1200, 680, 390, 320):
        step("resize", width, 600)
        found = step("evaluate", MEASURE_THE_HEADINGS).value
        assert found.scrolled > 600 and found.overflow <= 0
        for heading in found.headings:
            assert 0 <= heading.text.top < 80, width
            assert heading.text.right <= min(heading.cell.right + 0.5, width), width
            assert heading.size >= 12 and "↕" in heading.arrow, width
        assert all(b.left - a.right > 12 for a, b in itertools.pairwise(found.numbers)), width
        above = [heading.cell.left for heading in found.headings[1:6]]
        assert [cell.left for cell in found.scores] == pytest.approx(above, abs=1)


@in_both_browsers
def test_removing_a_row_moves_neither_the_table_nor_the_focus(step, tmp_path):
    step("choose", "#audio", write(tmp_path, {f"{index}.wav": b"" for index in range(60)}))
    button = "[aria-label='Remove 30.wav']"
    step("wait", button)
    step("evaluate", f"document.querySelector({button!r}).scrollIntoView({{block: 'center'}})")
    before = place(step, button)
    assert step("click", button).focus == "Remove 31.wav"
    assert place(step, "[aria-label='Remove 31.wav']").top == pytest.approx(before.top, abs=1)


@pytest.mark.parametrize("width", [320, 390])
def test_the_record_button_stays_put(step, width):
    step("resize", width, 1200)
    before = place(step, "#record")
    step("microphone", False)
    step("click", "#record")
    step("wait", "#audio-notice")
    assert place(step, "#record") == before
    step("microphone", True)
    step("click", "#record")
    step("wait", "#record [role=timer]")
    assert place(step, "#record") == before
    step("click", "#record")
