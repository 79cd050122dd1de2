"""What Help opens. The site itself is built, strictly, by `.ci/run`."""

from unittest.mock import Mock

import pytest

from workbench import WorkbenchError, manual


@pytest.fixture
def browser(tmp_path, monkeypatch):
    monkeypatch.setattr(manual, "SITE", tmp_path / "my site")
    (manual.SITE / "docs").mkdir(parents=True)
    (manual.SITE / "docs" / "index.html").touch()
    monkeypatch.setattr(manual.webbrowser, "open", Mock(return_value=True))
    return manual.webbrowser.open


def test_the_manual_opens_from_the_installation(browser):
    manual.open_manual()
    [address] = browser.call_args.args
    assert address.startswith("file:///")
    assert address.endswith("/my%20site/docs/index.html")


def test_with_no_browser_the_user_is_told_where_it_is(browser):
    browser.return_value = False
    with pytest.raises(WorkbenchError, match=r"my site.docs.index\.html"):
        manual.open_manual()


def test_an_absent_page_is_named(browser):
    with pytest.raises(WorkbenchError, match="no page 'wings'"):
        manual.open_manual("wings")
