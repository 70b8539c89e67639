import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from durable.graphs.document import parse
from durable.replay.errors import UsageError
from durable.web import graph_files
from durable.web.splicing import is_same, respell
from tests.web.support import DOUBLE

TEXT = """\
# The head.
name: 'shop'   # as quoted

nodes:
    # About a.
    a:
        type: calculate
        config: {expression: 1 + 1}  # the sum

    # About b.
    b:
        type: agent
        needs:
            - a  # first
        config:
            prompt: |
                # no comment
                Hello
# The foot.
"""


def edited(text, change, file="g.yaml"):
    change(data := parse(text, file).data)
    return respell(text, data, file)


def test_an_edit_touches_only_its_own_line():
    text = edited(TEXT, lambda data: data["nodes"]["b"].update(type="other"))
    assert text == TEXT.replace("type: agent", "type: other")


def test_the_comments_in_a_rewritten_entry_are_kept():
    def change(data):
        data["nodes"]["a"]["config"]["expression"] = "2"
        data["nodes"]["b"].update(needs=["a", "c"], retry=2)
        data["nodes"]["b"]["config"]["prompt"] = "Bye"
        data["nodes"]["c"] = {"type": "end"}

    text = edited(TEXT, change)
    comments = ["The head.", "as quoted", "About a.", "the sum", "About b.", "first", "The foot."]
    assert [line.partition("# ")[2] for line in text.splitlines() if "#" in line] == comments
    assert text.endswith("        retry: 2\n    c:\n      type: end\n# The foot.\n")


def test_removing_a_node_keeps_the_comment_of_the_next():
    text = edited(TEXT, lambda data: data["nodes"].pop("a"))
    assert "    # About b.\n    b:\n" in text and "calculate" not in text


def test_a_renamed_node_keeps_its_place_and_its_comments():
    def rename(data):
        data["nodes"] = {"sum": data["nodes"]["a"], "b": data["nodes"]["b"]}

    assert edited(TEXT, rename) == TEXT.replace("    a:", "    sum:")


MENTIONS = """\
nodes:
  # About it.
  OLD: {type: calculate, config: {expression: '1'}}   # the first
  b:  # the second
    needs:
      # Why.
      - OLD   # plain
      - node: OLD  # in full
        when: nodes.OLD > max(0, 1)  # if any
    config: {text: "{{nodes.OLD}}", also: [OLD, 1]}  # inline
    prompt: |  # asked
      Hello {{nodes.OLD}}
"""


@pytest.mark.parametrize("text", [MENTIONS, "{nodes: {\n  OLD: {},  # one\n  b: {needs: [OLD]}  # two\n}}\n"])
def test_no_comment_moves_when_a_node_and_its_mentions_are_renamed(text):
    renamed = text.replace("OLD", "new_one")
    assert respell(text, parse(renamed, "g.yaml").data, "g.yaml") == renamed


def test_a_node_given_a_numeric_key_keeps_its_place_though_the_browser_puts_it_first():
    def rename(data):
        data["nodes"] = {"2": data["nodes"]["b"], "a": data["nodes"]["a"]}

    assert edited(TEXT, rename) == TEXT.replace("    b:", "    '2':")


@pytest.mark.parametrize("value", ["wait...", " y\n\n", "a\n \nb", "two\nlines\n", "1e3", "a\u2028b"])
def test_awkward_text_is_saved_as_it_is(value):
    assert parse(edited(TEXT, lambda data: data.update(name=value)), "g.yaml").data["name"] == value


def test_a_bom_and_crlf_are_kept():
    saved = "\ufeff" + TEXT.replace("\n", "\r\n")
    assert edited(saved, lambda data: data["nodes"]["b"].update(type="x")) == saved.replace("agent", "x")


def test_an_edit_under_an_anchor_leaves_its_aliases_as_they_were():
    text = "a: &base\n  n: 1\nb: *base\nc:\n  <<: *base\n"
    data = {"a": {"n": 2}, "b": {"n": 1}, "c": {"n": 1}}
    assert parse(respell(text, data, "g.yaml"), "g.yaml").data == data
    with pytest.raises(UsageError, match="anchors"):
        respell(text, {"b": {"n": 1}, "c": {"n": 1}}, "g.yaml")


_words = st.sampled_from(
    [
        "no",
        "1e3",
        "007",
        "1.",
        "~",
        "",
        "a: b",
        "wait...",
        "a\n \nb",
        "{{x}}",
        "# c",
        "x\n",
        " y\n\n",
        "<<",
        "é\u2028",
    ]
)
_keys = st.sampled_from(["name", "nodes", "a", "b", "config", "1", "true"])
_values = st.recursive(
    _words | st.text(max_size=4) | st.sampled_from([None, True, 1, 0.5, 2**70, 1e20]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_keys, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.dictionaries(_keys, _values, max_size=3), max_size=3),
    st.sampled_from([TEXT, "", "# c", "{a: 1}"]),
)
def test_after_any_edits_the_text_says_the_data(edits, text):
    for data in edits:
        assert is_same(graph_files.data_in(text := respell(text, data, "g.yaml"), "g.yaml"), data)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(_words | st.text(max_size=4) | st.sampled_from(["a, b", "a}", "?", "- a", "x" * 200]))
def test_any_text_can_take_the_place_of_a_key_or_value(word):
    def swapped(value):
        if isinstance(value, dict):
            return {swapped(key): swapped(inner) for key, inner in value.items()}
        return (
            list(map(swapped, value)) if isinstance(value, list) else word if "OLD" in str(value) else value
        )

    data = swapped(parse(MENTIONS, "g.yaml").data)
    assert parse(respell(MENTIONS, data, "g.yaml"), "g.yaml").data == data


def test_saving_keeps_the_mode_and_a_link(tmp_path):
    (real := tmp_path / "real.yaml").write_text("old")
    real.chmod(0o640)
    (link := tmp_path / "link.yaml").symlink_to(real)
    graph_files.save(str(link), "new", graph_files.version_of("old"))
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode), link.is_symlink()) == ("new", 0o640, True)


def test_a_change_on_disk_is_never_overwritten(server):
    opened = server.get("/graphs/double")
    path = server.project.write("double.yaml", theirs := f"{DOUBLE}# theirs\n")
    response = server.request("PUT", "/graphs/double", json={"text": "# mine", "version": opened["version"]})
    assert (response.status_code, path.read_text()) == (409, theirs)
    assert not list(path.parent.glob(".double*"))


def test_a_problem_names_its_node_field_and_line(server):
    [problem] = server.post("/graphs/double/check", {"text": DOUBLE.replace("input.n", "nodes.nope")})[
        "problems"
    ]
    assert (problem["node"], problem["field"], problem["line"]) == ("twice", "config.expression", 7)
