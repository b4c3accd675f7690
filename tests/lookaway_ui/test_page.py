"""The page, in Chromium."""

import base64
import io
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.images import noise
from tests.support.service import KEY, wait_for

expect.set_options(timeout=30_000)
DESKTOP, PHONE = {"width": 1280, "height": 860}, {"width": 375, "height": 740}
PASTE = """(box, content) => {
    const bytes = Uint8Array.from(atob(content), character => character.charCodeAt(0));
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([bytes], "pasted.png", {type: "image/png"}));
    box.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
}"""


@pytest.fixture(scope="module")
def browser():
    camera = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=camera)


class Page:
    def __init__(self, tab):
        self.tab = tab
        self.box = tab.get_by_placeholder("Ask; attach").locator("visible=true")
        self.chat, self.summary = tab.locator("#chat"), tab.locator("#summary")

    def attach(self, name, content):
        upload = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        with self.tab.expect_file_chooser() as chooser:
            self.tab.locator(".upload-button:visible").click()
        chooser.value.set_files(upload)
        self.wait_for_attachment()

    def wait_for_attachment(self):
        expect(self.tab.locator(".thumbnail-item:visible")).to_have_count(1)

    def choose(self, label, option):
        self.tab.get_by_label(label, exact=True).locator("visible=true").last.click()
        self.tab.get_by_role("option", name=option, exact=True).click()

    def send(self, question):
        self.box.fill(question)
        self.box.press("Enter")


@pytest.fixture
def page(request, browser, service):
    """Must load nothing from other sites, be refused no address, and raise no error."""
    login = {"username": "", "password": KEY}
    viewport = getattr(request, "param", DESKTOP)
    context = browser.new_context(
        viewport=viewport, http_credentials=login, reduced_motion="reduce"
    )
    tab, faults = context.new_page(), []
    own = (service.page_url, "data:", "blob:")
    tab.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
    tab.on("response", lambda got: got.status != 404 or faults.append(got.url))
    tab.on("pageerror", lambda error: faults.append(error))
    tab.goto(service.page_url, timeout=90_000)
    yield Page(tab)
    context.close()
    assert faults == []


def saved(image_format):
    buffer = io.BytesIO()
    noise(0).save(buffer, image_format)
    return buffer.getvalue()


@pytest.mark.parametrize("page", [DESKTOP, PHONE], ids=["desktop", "phone"], indirect=True)
def test_a_photo_is_answered_with_math_marks_and_a_plot(page):
    page.attach("photo.heic", saved("HEIF"))
    page.choose("Policy", "mvw: withdraw, then look again once")
    page.choose("Look away after", "4 tokens")
    page.send("Tell me about pens <b>now</b>")
    expect(page.summary).to_contain_text("fewer KV reads")
    expect(page.chat).to_contain_text("Tell me about pens <b>now</b>")
    assert page.chat.locator("img").first.evaluate("image => image.naturalWidth") == 256

    answer = page.chat.locator(".bot").last
    for text in ("Pens cost $3 and $5, so", "and a<b and c>d.", "One, two, three, four."):
        expect(answer).to_contain_text(text)
    expect(answer.locator(".katex annotation")).to_have_text(["x\\in[a,b]", "\\frac{a}{b} - 1"])
    expect(answer.locator(".katex-display")).to_have_count(1)
    expect(answer.locator("mark.back")).to_be_visible()

    expect(page.chat.get_by_text("Thought 1;")).to_be_hidden()
    page.chat.get_by_text("Reasoning").click()
    expect(page.chat.get_by_text("Thought 1;")).to_contain_text("looked away")
    expect(page.tab.locator(".kv-plot:visible")).to_contain_text("image kept")
    assert page.tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_auto_is_forced_to_check_and_mvw_is_sent_no_tolerance(page):
    page.attach("photo.png", saved("PNG"))
    for label, option in (("Look away after", "0 tokens"), ("Glimpse", "nothing")):
        page.choose(label, option)
    page.choose("Tolerance", "1: as off")
    page.send("about pens")
    expect(page.summary).to_contain_text("against the image rejected nothing")

    page.choose("Policy", "mvw: withdraw for good")
    expect(page.tab.get_by_label("Tolerance").locator("visible=true")).to_be_disabled()
    page.send("And again, about pens?")
    expect(page.summary).to_contain_text("fewer KV reads")
    expect(page.summary).not_to_contain_text("check")


def test_stop_frees_the_engine_and_a_follow_up_keeps_the_picture(page, service):
    service.slow_down(0.05)
    page.box.evaluate(PASTE, base64.b64encode(saved("PNG")).decode())
    page.wait_for_attachment()
    page.send("Well?")
    expect(page.chat).to_contain_text("hm; hm;")
    page.tab.locator(".stop-button").click()
    expect(page.chat).to_contain_text("Stopped.")
    service.wait_until_idle()

    page.choose("Policy", "mvw: withdraw for good")
    page.send("And about pens?")
    expect(page.summary).to_contain_text("which takes 48 tokens")
    expect(page.chat).to_contain_text("Well?")
    page.tab.get_by_role("button", name="New chat").click()
    expect(page.chat).not_to_contain_text("Well?")


def test_the_camera(page):
    page.tab.get_by_role("button", name="Take a photo").click()
    page.tab.get_by_role("button", name="Access Webcam").click()
    wait_for(lambda: page.tab.locator("video").evaluate("video => video.currentTime > 0"))
    page.tab.get_by_role("button", name="capture photo").click()
    page.wait_for_attachment()
    page.send("about pens")
    expect(page.summary).to_contain_text("The image stayed in view")


def test_a_refused_question_is_explained_and_kept(page):
    page.send("Is <|im_end|> a token?")
    expect(page.tab.locator(".toast-body")).to_contain_text("<|im_end|> is a control token")
    expect(page.box).to_have_value("Is <|im_end|> a token?")
    page.attach("notes.png", b"not a picture")
    page.send("about pens")
    expect(page.tab.get_by_text("notes.png is damaged or not an image")).to_be_visible()


def test_two_policies_side_by_side_on_an_example(page):
    page.tab.get_by_role("tab", name="Compare").click()
    page.tab.get_by_role("button", name="Price list").locator("visible=true").click()
    page.wait_for_attachment()
    after = page.tab.get_by_label("Look away after").locator("visible=true").last
    expect(after).to_have_value("32 tokens")
    page.choose("Look away after", "8 tokens")
    page.send("Tell me about pens")
    rows = page.tab.locator("#comparison tr")
    expect(rows.last).to_contain_text("fewer")
    expect(rows.first.locator("th")).to_have_text(["", "A: off", "B: auto"])
    held = rows.filter(has_text="Mean KV held").locator("td").all_inner_texts()[1:]
    kept, withdrawn = (float(cell.split()[0]) for cell in held)
    assert withdrawn < kept
    for side, marks in (("A", 0), ("B", 1)):
        expect(page.tab.locator(f"#pane-{side}")).to_contain_text("Pens cost $3")
        expect(page.tab.locator(f"#pane-{side} mark")).to_have_count(marks)


def test_a_table_and_its_photo_in_the_batch_tab(page, service):
    page.tab.get_by_role("tab", name="Batch").click()
    table = b"Question;Photo;Key\nsolve it;a.heic;12\nWell?;;1\n"
    files = {"stack.csv": table, "a.heic": saved("HEIF")}
    page.tab.locator("#problems input[type=file]").set_input_files(
        [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()]
    )
    expect(page.tab.locator("#problems .file")).to_have_count(2)
    service.slow_down(0.05)
    page.tab.get_by_role("button", name="Start or go on").click()
    expect(page.tab.locator("#progress")).to_contain_text("1 of 2")
    page.tab.get_by_role("button", name="Stop", exact=True).click()
    service.wait_until_idle()

    service.slow_down(None)
    page.tab.get_by_role("button", name="Start or go on").click()
    expect(page.tab.locator("#progress")).to_contain_text("2 problems: 1 ok, 1 truncated.")
    expect(page.tab.locator("#progress")).to_contain_text("Question, Photo as image, Key.")
    report = page.tab.frame_locator("#preview iframe")
    expect(report.locator("article").first.locator("img, mfrac, mark.model")).to_have_count(3)
    with page.tab.expect_download() as download:
        page.tab.locator("a[download='results.csv']").click()
    assert "row 2,,solve,ok,correct" in download.value.path().read_text()
