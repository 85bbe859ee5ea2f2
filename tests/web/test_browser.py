"""Every page, in a real browser."""

from urllib.parse import quote

import pytest

from tests.server import Server
from tests.showcase import FAILING, FLAKY, PASSING, PERF, READY, RED
from tests.web.hostile import SCRIPT, TEST, make_hostile

pytestmark = pytest.mark.xdist_group("showcase")

PAGES = [
    *("", "waivers", "tests", "runs", "runs/70", "pipelines", "pipelines/2", "pipelines/2/log?stage=H100-PyTorch-1"),
    *(f"test?id={quote(test)}" for test in (PERF, FLAKY, FAILING, "tests/test_accuracy.py")),
    "runs/999",
]
# The lowest contrast of any text against what lies behind it, as WCAG works it out.
CONTRAST = """() => {
    const light = colour => {
        const [r, g, b] = colour.match(/[\\d.]+/g).map(n => n / 255)
            .map(n => n <= 0.04045 ? n / 12.92 : ((n + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = node => {
        const colour = getComputedStyle(node).backgroundColor;
        return colour == "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
    };
    const hasText = node => [...node.childNodes].some(child => child.nodeType == 3 && child.data.trim());
    return Math.min(...[...document.querySelectorAll("body *:not(option)")].filter(hasText).map(node => {
        const ratio = light(getComputedStyle(node).color) / light(behind(node));
        return Math.max(ratio, 1 / ratio);
    }));
}"""


def tab_to(page, text):
    for _ in range(200):
        page.keyboard.press("Tab")
        focus = page.evaluate(
            "[document.activeElement.innerText, getComputedStyle(document.activeElement).outlineStyle]"
        )
        if text in focus[0] and len(focus[0]) < 200:
            assert focus[1] != "none"
            return
    raise AssertionError(f"the keyboard never reaches {text}")


def follow(page, text):
    tab_to(page, text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


@pytest.fixture
def showcase_report(showcase, box, monkeypatch):
    monkeypatch.chdir(showcase.folder)
    assert box.reprieve("report", "-o", box.folder / "report.html").code == 0
    return box.folder / "report.html"


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_each_page_fits_is_legible_and_loads_nothing(browser, showcase, showcase_report, width, scheme):
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: "404" in message.text or complaints.append(message.text))
    addresses = [*(f"{showcase.url}/{path}" for path in PAGES), showcase_report.as_uri()]
    for address in addresses:
        assert page.goto(address).status == (404 if address.endswith("runs/999") else 200)
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, address
        assert page.evaluate(CONTRAST) >= 4.5, address
        assert all(any(map(str.isalpha, text)) for text in page.locator(".badge").all_inner_texts())
    assert requests == addresses
    assert complaints == []
    assert page.locator("a:not([href^='#'], [href^='https://bugs.example/'])").count() == 0  # in the report


def test_the_duty_round_by_keyboard_alone(browser, showcase):
    page = browser.new_page()
    page.goto(showcase.url)
    for name, test in (("ready", READY), ("overdue", FAILING), ("closed", FAILING)):
        assert page.locator(f"#{name} a code").all_inner_texts() == [test]
    follow(page, "B200-PyTorch-1")
    assert "Out of memory: 2 tests on B200, H100" in page.inner_text("main")
    tab_to(page, "Reproduce it")
    page.keyboard.press("Enter")
    assert "pytest --no-waives" in page.inner_text("main")
    follow(page, PERF)
    assert page.locator("figure").count() == 2
    assert page.locator("figure .change").count() == 3
    assert page.locator("circle.alarm").count() == 6
    follow(page, "Waivers")
    for _ in range(2):
        tab_to(page, "Export as CSV")  # past the filter of that name
        follow(page, "Age")
    ages = [int(text.split()[0]) for text in page.locator("tbody td:nth-child(5)").all_inner_texts()]
    assert ages == sorted(ages, reverse=True)
    page.get_by_label("Search").focus()
    page.keyboard.type("TRANSFER")
    tab_to(page, "State")
    page.keyboard.press("Enter")
    page.locator("[name=state][value=passing]").focus()
    page.keyboard.press("Space")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    (row,) = page.locator("tbody tr").all_inner_texts()
    assert PASSING in row
    assert "20 clean, needs 44 more" in row
    tab_to(page, "Export as CSV")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert len(download.value.path().read_text().splitlines()) == 2
    follow(page, "Pipelines")
    follow(page, "Pipeline 2")
    assert [
        words for words in (RED.partition("[")[0], "22 tests", "64 tests") if words not in page.inner_text("main")
    ] == []
    follow(page, "Log")
    assert "3 failed" in page.inner_text("pre")


def test_users_text_stays_text(browser, box):
    stage = make_hostile(box)
    box.reprieve("report", "-o", "../report.html")
    # Without the content policy, which would hide a missing escape.
    page = browser.new_page(bypass_csp=True)
    with Server(box.folder) as server:
        paths = [
            "",
            "waivers",
            "tests",
            "runs/1",
            "pipelines/1",
            f"pipelines/1/log?stage={stage}",
            f"waivers?q={quote(SCRIPT)}",
        ]
        paths += [f"test?id={quote(test)}" for test in (TEST, "test_b.py::test_m")]
        for address in [*(f"{server.url}/{path}" for path in paths), (box.folder.parent / "report.html").as_uri()]:
            assert page.goto(address).status == 200
            assert page.locator("script, img, [onclick], a[href^='javascript']").count() == 0, address
            assert "<script>" in page.text_content("main"), address
            assert "hunter2" not in page.content(), address
