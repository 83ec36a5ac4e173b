"""A few of the viewer's tests once more, in Firefox. Together they go through every view."""

import pytest

import test_viewer
import test_viewer_answers
import test_viewer_controls
import test_viewer_figures
from browser import firefox
from viewing import watched_tab


@pytest.fixture(scope="module")
def browser():
    with firefox() as launched:
        yield launched


@pytest.mark.parametrize(
    "test",
    [
        test_viewer.test_keyboard_alone,
        test_viewer_answers.test_source_opens_on_the_costliest_line_and_ranks_the_others,
        test_viewer_controls.test_shortcuts_work_after_a_menu_and_leave_its_choice,
        test_viewer_controls.test_back_undoes_one_step_and_the_theme_survives_a_reload,
        test_viewer_figures.test_chart_shows_a_threads_stacks_in_order_of_time,
    ],
)
def test_in_firefox(browser, test):
    with watched_tab(browser) as tab:
        test(tab)
