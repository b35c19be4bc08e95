"""Sessions for the HTML pages, and ways to read a page in Playwright."""

from support.rollouts import Rollout, agents_md, namespace, thread_id, tool, words

_CELLS = """rows => rows.filter(row => row.cells.length > 1).map(
    row => [...row.cells].map(cell => cell.textContent))"""


def eventful():
    rollout = Rollout().tools(namespace("mcp__docs", tool("find"), tool("read"))).turn(20_000)
    rollout.user().call("cat cart.py").report(20_100, 20).result(words(3_000)).say().report(23_200)
    rollout.tools(namespace("mcp__docs", tool("find", "Finds more.")))
    rollout.user(model="gpt-5.4").say().report(24_000).turn(24_100)
    return rollout.compact_locally(24_200).turn(21_000).turn(21_100)


def private_session():
    """Every name in it holds "zebra"."""
    lost_parent = {"thread_id": thread_id(9), "end_byte_offset": 10}
    rollout = Rollout(
        model="gpt-5.5-zebra",
        cwd="/home/zebra",
        cli_version="0.1.0-zebra",
        history_base=lost_parent,
    )
    stripes = "".join(f"This is the stripe that has the number {n}.\n" for n in range(60))
    rollout.tools(tool("update_plan"), tool("zebra"), namespace("mcp__zebra", tool("a"), tool("b")))
    rollout.inject(agents_md("Be brief.", "/home/zebra"), role="user")
    rollout.inject("<tools>\n- mcp__zebra_deferred\n</tools>")
    rollout.inject("Something new", kinds=["zebra.instructions"])
    rollout.inject("<skill><name>zebra</name></skill>", role="user")
    rollout.item({"type": "zebra_item", "text": "Something else"})
    rollout.user("Feed the zebra").call("cat zebra.txt").report(20_000, 20).result(stripes)
    rollout.call({"path": "zebra.png"}, "view_image").result("seen")
    rollout.call({}, "mcp__zebra__a").result("ok").call({}, "update_plan zebra").result("ok")
    rollout.call("zebra").result("Process running with session ID 7\nOutput:\n")
    rollout.tools(tool("zebra", "Changed.")).turn(21_000, model_context_window=258_400)
    rollout.user("Is the zebra fed?").call({"session_id": 7}, "write_stdin").report(21_100, 20)
    rollout.result("ok").compact_remotely().user().call("cat zebra.txt").report(19_000, 20)
    return rollout.result(stripes).user(model="zebra-2").turn(22_000, "Thank the zebra")


def number(text):
    return int(text.replace(",", "").replace("−", "-").strip("≈%"))


def cells(page, table):
    """Returns the text of a table's rows, folded ones too."""
    return page.eval_on_selector_all(f"{table} tbody tr", _CELLS)


def pick(page, index):
    page.fill("#number", str(index))
    page.press("#number", "Enter")


def picked(page):
    return page.text_content("#request-name")


def is_on_screen(page, selector):
    box = page.locator(selector).bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= page.viewport_size["height"]
