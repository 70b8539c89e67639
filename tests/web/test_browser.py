"""The console in headless Chromium."""

import json
import os
import re
import shutil
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import PATIENCE, eventually
from tests.web.support import TOKENS

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        stop = pytest.fail if os.environ.get("DURABLE_TEST_REQUIRE_BROWSER") else pytest.skip
        stop("these tests need `chromium` on PATH")
    expect.set_options(timeout=PATIENCE * 500)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser, server):
    """Opens a page as someone. A script's error, a breach of the content policy or a request elsewhere fails."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "console",
            lambda said: said.type == "error" and "status of 401" not in said.text and faults.append(said),
        )
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))

        def visit(place, who="olga"):
            page.goto(f"{server.url}#token={TOKENS[who][1]}" if who else server.url)
            if who:
                page.wait_for_url("**/#/runs")
                page.goto(f"{server.url}#{place}")
            return page

        yield visit
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_a_run_is_started_from_its_form_and_watched_live(visit, server):
    page = visit("/workflows")
    button(page.get_by_role("article", name="gated"), "Start").click()
    page.get_by_label("gate", exact=False).and_(page.locator("textarea")).fill("gate-1")
    page.get_by_label("Run id").fill("live")
    button(page.get_by_role("dialog"), "Start").click()
    held = page.get_by_role("link", name="hold('gate-1')")
    expect(held.get_by_role("img", name="running")).to_be_visible()
    expect(page.get_by_role("button", name="Prepare")).to_contain_text("1 success")
    server.project.write("gate-1", "")
    expect(page.locator(".result")).to_contain_text("THROUGH")
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".bar")).to_have_count(3)
    page.get_by_role("link", name="Causes").click()
    expect(page.locator(".edge")).to_have_count(2)


def test_the_inbox_approves_and_answers_in_the_tokens_name(visit, server):
    server.start("release", "shipping")
    server.start("post", "parcel")
    page = visit("/inbox", "alice")
    approval, question = (page.locator("form", has_text=text) for text in ("shipping", "Which parcel?"))
    expect(page.get_by_role("link", name="Inbox")).to_contain_text("2")
    approval.get_by_label("Comment").fill("looks fine")
    button(approval, "Approve").click()
    question.get_by_label("size").select_option(label="large")
    question.get_by_label("copies").fill("two")
    expect(question).to_contain_text("This must be a whole number.")
    question.get_by_label("copies").fill("2")
    question.get_by_label("urgent").select_option(label="no")
    button(question, "Send answer").click()
    expect(approval.or_(question)).to_have_count(0)
    assert server.until("shipping", "success")["result"] == "alice: looks fine"
    assert server.until("parcel", "success")["result"] == {"size": "large", "copies": 2, "urgent": False}


def test_an_edits_difference_is_shown(visit, server):
    server.project.write("gate-2", "")
    server.start("gated", "reworded", gate="gate-2")
    server.until("reworded", "success")
    with server.edited('"through"', '"through at last"'):
        page = visit("/runs/reworded?tab=changes")
        button(page, "Resume").click()
        button(page, "Resume run").click()
        first = page.get_by_role("region", name="First change")
        expect(first.locator("ins")).to_have_text([" at last", " AT LAST"])
    expect(first).to_contain_text("Its argument 'text' changed")
    expect(page.locator(".pair .status")).to_have_text(["reused", "reused", "ran again"])


def test_a_graph_is_built_with_a_plug_ins_node_and_run(visit, server):
    server.project.write("fresh.yaml", "# Built in the console.\n")
    page = visit("/workflows/fresh")
    settings = page.get_by_role("complementary", name="Settings")
    button(page, "Add Calculate").click()
    expect(settings.get_by_role("alert")).to_contain_text("expression")
    settings.get_by_role("textbox", name="expression").fill("20 * 2")
    button(page, "Add Delay").click()
    button(page, "Remove node").click()
    button(page, "Add Collect a payment").click()
    settings.get_by_label("Insert a variable in amount").select_option("nodes.calculate")
    page.locator("[data-node=calculate] .port").drag_to(page.locator("[data-node=payment]"))
    page.locator("[data-node=calculate] button").click()
    settings.get_by_label("key").fill("price")
    settings.get_by_label("key").press("Enter")
    button(page, "Save and run").click()
    page.get_by_label("Run id").fill("built")
    button(page.get_by_role("dialog"), "Start").click()
    token = page.locator(".notice code").inner_text()
    server.post(f"/completions/{token}", {"reference": "tx-1"}, "shop")
    expect(page.locator(".result")).to_contain_text('"amount": 40')
    saved = server.get("/graphs/fresh")
    assert saved["text"].startswith("# Built in the console.\n")
    assert saved["data"]["nodes"] == {
        "price": {"type": "calculate", "config": {"expression": "20 * 2"}},
        "payment": {"type": "payment", "config": {"amount": "{{nodes.price}}"}, "needs": ["price"]},
    }


def test_markup_stays_text_long_numbers_keep_their_digits_and_keys_lead_to_a_call(visit, server):
    server.start("echo", id := "<b>bold</b>", text=MARKUP, number=2**63 + 1)
    eventually(lambda: server.get("/runs", search=id)["runs"][0]["status"] == "success")
    page = visit("/runs?search=bold", "viewer")
    expect(page.locator("tbody a")).to_have_text([id])
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator(".result")).to_contain_text(f'"{MARKUP.upper()}",\n  {2**63 + 1}')
    expect(page.locator("a.line")).to_be_visible()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    panel = page.get_by_role("complementary", name="Call")
    expect(panel.locator(".value")).to_have_text([MARKUP, MARKUP.upper()])
    expect(panel.locator(".log")).to_contain_text(MARKUP)
    expect(page.locator("main img, main script, main h1 b")).to_have_count(0)
    expect(button(page, "Redo").or_(button(page, "Resume"))).to_have_count(0)
    page.keyboard.press("Escape")
    expect(panel).to_have_count(0)


def test_without_a_token_the_page_only_asks_for_one(visit):
    page = visit("/runs", None)
    for secret, shown in (
        ("not-the-token", "That token is not known."),
        (TOKENS["viewer"][1], "viewer (read-only)"),
    ):
        expect(page.get_by_role("navigation")).to_have_count(0)
        page.get_by_label("Token").fill(secret)
        button(page, "Sign in").click()
        expect(page.get_by_text(shown)).to_be_visible()


def test_the_list_fetches_no_script_or_style_and_no_other_inline_script_runs(browser, server):
    with browser.new_context() as context:
        page = context.new_page()
        page.route(
            server.url,
            lambda route: route.fulfill(
                response=(real := route.fetch()), body=real.text() + "<script>window.slipped = 1</script>"
            ),
        )
        page.goto(f"{server.url}#token={TOKENS['olga'][1]}")
        expect(page.get_by_role("heading", name="Runs", exact=True)).to_be_visible()
        loaded = page.evaluate("performance.getEntriesByType('resource').map((each) => each.name)")
        assert [address for address in loaded if address.endswith((".js", ".css"))] == []
        assert page.evaluate("window.slipped") is None


def test_a_view_whose_library_cannot_be_fetched_says_so_and_opens_after_a_reload(browser, server):
    with browser.new_context() as context:
        page = context.new_page()
        page.route("**/dagre.esm.js", lambda route: route.abort(), times=1)
        page.goto(f"{server.url}#token={TOKENS['olga'][1]}")
        page.goto(f"{server.url}#/workflows/checkout")
        expect(page.locator(".problem")).to_contain_text("could not be loaded")
        page.reload()
        expect(page.locator("[data-node]").first).to_be_visible()


def test_the_open_call_stays_current_through_a_redo_and_a_fork_links_to_its_source(visit, server):
    server.project.write("gate-3", "")
    server.start("gated", "redone", gate="gate-3")
    server.until("redone", "success")
    first, _, last = (call["id"] for call in server.get("/runs/redone/calls")["calls"])
    page = visit(f"/runs/redone?call={last}")
    panel = page.get_by_role("complementary", name="Call")
    expect(panel).to_contain_text("THROUGH")
    server.post("/runs/redone/redo", {"call": first})
    server.until("redone", "success", attempts=2)
    replacement = server.get(f"/runs/redone/calls/{last}")["replaced_by"]
    expect(panel).to_contain_text(f"{replacement} · activity")
    button(panel, "Redo").click()
    button(panel, "Redo call").click()
    expect(panel).to_contain_text("redone on request")
    expect(panel.locator(".status")).to_have_text("success")
    button(panel, "Fork here").click()
    button(panel, "Fork run").click()
    expect(page.locator(".stats").get_by_role("link", name="redone", exact=True)).to_be_visible()


def test_a_key_may_have_a_hyphen_and_templates_and_expressions_follow_it(visit, server):
    text = """\
nodes:
  a: {type: calculate, config: {expression: '1'}}  # one
  a-2: {type: calculate, config: {expression: nodes.a-2}}  # minus two
  c: {type: calculate, config: {expression: '0'}}
output: "{{nodes.a}} {{nodes.a-2}}"
"""
    server.project.write("fresh.yaml", text)
    page = visit("/workflows/fresh")
    settings = page.get_by_role("complementary", name="Settings")
    page.locator("[data-node=a] button").click()
    settings.get_by_label("key").fill("a-1")
    settings.get_by_label("key").press("Enter")
    page.locator("[data-node=c] button").click()
    settings.get_by_role("textbox", name="expression").fill("")
    settings.get_by_label("Insert a variable in expression").select_option("nodes.a-2")
    expect(page.locator(".edge")).to_have_count(2)
    button(page, "Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    expect(page.locator("header .status")).to_have_text("valid")
    saved = server.get("/graphs/fresh")
    assert saved["data"]["output"] == "{{nodes.a-1}} {{nodes.a-2}}"
    expressions = {key: node["config"]["expression"] for key, node in saved["data"]["nodes"].items()}
    assert expressions == {"a-1": "1", "a-2": "nodes['a-1']-2", "c": "nodes['a-2']"}
    assert "  a-1: {type: calculate, config: {expression: '1'}}  # one\n" in saved["text"]


def test_text_that_cannot_be_read_is_neither_saved_over_nor_dropped(visit, server):
    server.project.write("fresh.yaml", text := "nodes:\n  a: {type: calculate, config: {expression: '1'}}\n")
    page = visit("/workflows/fresh")
    box = page.get_by_role("complementary", name="Settings").get_by_role("textbox", name="input")
    box.fill('{"properties": {}}')
    box.fill(typed := '{"properties": {"n": {}},}')
    button(page, "Save").click()
    expect(box).to_be_focused()
    page.locator("[data-node=a] button").click()
    expect(box).to_have_value(typed)
    assert server.get("/graphs/fresh")["text"] == text


@pytest.fixture
def asking(server):
    """Starts runs that wait for an approval, and leaves none of them in the inbox."""
    started = []

    def start(workflow, id, **input):
        server.start(workflow, id, **input)
        started.append(id)
        eventually(lambda: questions(server, id))

    yield start
    for id in started:
        server.request("POST", f"/runs/{id}/cancel", json={"force": True})


def questions(server, id):
    return server.get(f"/runs/{id}/questions")["questions"]


def posts_of(page):
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    return sent


def click_in_place(page, count):
    page.mouse.down(click_count=count)
    page.mouse.up(click_count=count)


def test_a_double_click_does_not_approve_the_next_question(visit, asking):
    asking("twice", "doubled")
    page = visit("/runs/doubled")
    sent = posts_of(page)
    button(page, "Approve").click()
    expect(page.locator(".asked")).to_have_text("Second?")
    button(page, "Approve").hover()
    expect(button(page, "Approve")).to_be_enabled()  # so that even the slowest double click is covered
    click_in_place(page, 2)
    button(page, "Reject").click()
    expect(page.locator(".asked")).to_have_count(0)
    assert [address.rpartition("/")[2] for address in sent] == ["approve", "reject"]


def test_a_card_that_slides_under_the_pointer_takes_no_click_until_it_has_rested(visit, server, asking):
    for id in "upper", "lower":
        asking("release", id, assignee="olga")
    page = visit("/inbox")
    page.clock.install()
    page.reload()  # so that all of its timers are on that clock
    upper, lower = (page.locator("form", has_text=id) for id in ("upper", "lower"))
    expect(button(lower, "Approve")).to_be_enabled()
    button(upper, "Approve").hover()
    sent = posts_of(page)
    page.clock.pause_at(time.time() + 60)  # or a slow machine would let the card rest
    server.post(f"/runs/upper/questions/{questions(server, 'upper')[0]['reference']}/reject", {})
    page.evaluate("dispatchEvent(new Event('acted'))")
    expect(upper).to_have_count(0)
    click_in_place(page, 1)
    page.clock.resume()
    expect(page.get_by_role("status")).to_contain_text("Nothing was sent")
    assert sent == []
    button(lower, "Approve").click()
    server.until("lower", "success")


def test_a_held_enter_or_a_double_click_confirms_no_dialog_and_redo_says_what_it_needs(visit, server, asking):
    asking("twice", "held")
    page = visit(f"/runs/held?call={server.get('/runs/held/calls')['calls'][0]['id']}")
    sent = posts_of(page)
    button(page, "Cancel").focus()
    for _ in range(3):
        page.keyboard.down("Enter")
        expect(page.get_by_label("Reason")).to_be_focused()
    page.keyboard.up("Enter")
    button(page, "Cancel run").hover()
    click_in_place(page, 2)
    button(page.get_by_role("dialog"), "Close").click()
    page.get_by_label("Comment").press("Enter")
    panel = page.get_by_role("complementary", name="Call")
    expect(button(panel, "Redo")).to_be_disabled()
    expect(panel).to_contain_text("it is still waiting. Pause it first")
    assert sent == []
    button(page, "Pause").click()
    button(page, "Pause run").click()
    button(panel, "Redo").click()
    button(panel, "Redo call").click()
    expect(panel).to_contain_text("redone on request")


def test_durations_tick_while_no_record_arrives(visit, server):
    server.start("gated", "ticking", gate="gate-4")
    [call] = eventually(lambda: server.get("/runs/ticking/calls", state="running", search="hold")["calls"])
    page = visit(f"/runs/ticking?call={call['id']}")
    row = page.get_by_role("link", name="hold('gate-4')").locator(".time")
    facts = page.locator("dt:text-is('Duration') + dd")
    expect(facts.or_(row)).to_have_count(3)
    page.clock.set_fixed_time(call["started"] + 2 * 3600 + 1)
    expect(facts.or_(row)).to_have_text(["2h 0m"] * 3)
    server.project.write("gate-4", "")
    expect(facts.or_(row)).to_have_text([re.compile(r"\d m?s$")] * 3)


@pytest.mark.parametrize(
    ("keys", "text"), [("a Enter", "A"), ("a Shift+Enter b Enter c Control+Enter", "A\nB\nC")]
)
def test_enter_submits_a_field_of_one_line(visit, keys, text):
    page = visit("/workflows")
    button(page.get_by_role("article", name="echo"), "Start").click()
    page.get_by_role("textbox", name="text").focus()
    for key in keys.split():
        page.keyboard.press(key)
    assert json.loads(page.locator(".result .value").inner_text()) == [text, 1]


def test_the_editors_badge_counts_what_a_field_refuses(visit, server):
    server.project.write("fresh.yaml", "nodes:\n  a: {type: calculate, config: {expression: '1'}}\n")
    page = visit("/workflows/fresh")
    badge, output = page.locator("header .status"), page.get_by_role("textbox", name="output")
    for typed, verdict in ('{"x": 1,}', "1 problem"), ('{"x": 1}', "valid"):
        output.fill(typed)
        expect(badge).to_have_text(verdict)
    page.locator("[data-node=a] button").click()
    page.get_by_label("key").fill("not a key")
    page.get_by_label("key").press("Enter")
    expect(badge).to_have_text("1 problem")
    button(page, "Graph").click()
    expect(badge).to_have_text("valid")
