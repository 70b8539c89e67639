"""Templates, expressions and cron expressions."""

import itertools
import json
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

from hypothesis import strategies as st

from durable import Cron
from durable.graphs import templates
from durable.nodes import expressions
from durable.nodes.expressions import ExpressionError
from durable.nodes.paths import MissingPath
from tests.fuzz.kit import ODD_TEXTS, fuzz, joined, json_values, spliced, texts

VARIABLES = {"input": {"n": 3, "text": "a b", "rows": [{"n": 1, "tags": ["x"]}, {"n": 2.5, "tags": []}]}}
PATHS = ["input", "input.n", "input.text", "input.rows", "input.rows.n", "input.rows.tags", "input.gone"]


@fuzz(
    100,
    text=joined(
        ["{{", "}}", "{", "\\", ".", "-1", "0", " ", "\n", "http://h/", "{{input.n}}", *PATHS, *ODD_TEXTS]
    ),
    style=st.sampled_from(["value", "text", "url"]),
)
def test_a_template_is_refused_or_gives_plain_data(text, style):
    try:
        template = templates.parse(text, style)
    except ValueError as error:
        assert "does not begin with a path" in str(error) or "a URL must begin" in str(error)
        return
    with suppress(MissingPath, templates.TemplateError):
        json.dumps(templates.render(template, VARIABLES))


@fuzz(60, value=json_values)
def test_a_value_in_a_template_stays_data(value):
    def rendered(text, style):
        return templates.render(templates.parse(text, style), {"v": value})

    spelt = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    assert rendered("{{v}}", "value") is value
    assert rendered(r"<{{ v }}\{{v}}>", "value") == f"<{spelt}{{{{v}}}}>"
    with suppress(templates.TemplateError):
        url = urlsplit(rendered("https://host/{{v}}?q={{v}}", "url"))
        assert (url.netloc, url.path.count("/")) == ("host", 1)
        assert parse_qs(url.query, keep_blank_values=True) == {"q": [spelt]}


def _compounds(inner):
    forms = [
        *(
            f"({{}} {operator} {{}})"
            for operator in ["+", "-", "*", "/", "//", "%", "**", "<", "==", "in", "or"]
        ),
        *(f"{name}({arguments})" for name in expressions.FUNCTIONS for arguments in ("{}", "{}, {}")),
        *["[{}, {}]", "({}, {})", "{{{}: {}}}", "{}[{}]", "{}[{}:]", "({}).n", "-{}", "(not {})", "{{**{}}}"],
        *["[{} for x in {}]", "[x for x, y in {} if {}]", "sum({} for x in {})", "[1 for {} in {}]"],
    ]
    return st.builds(str.format, st.sampled_from(forms), inner, inner)


_atoms = [*PATHS, "x", "0", "2", "-7", "1.5", "1e308", "9" * 600, "''", "'a'", "null", "true", "[]"]
_unplain = ["1j", "b'a'", "...", "str", "1e999"]
formulas = st.recursive(st.sampled_from(_atoms + _unplain), _compounds, max_leaves=6)


@fuzz(200, text=formulas | spliced(formulas, texts))
def test_an_expression_is_refused_or_gives_plain_data(text):
    with suppress(ExpressionError, MissingPath):
        json.dumps(expressions.parse(text).evaluate(VARIABLES))


def _arithmetic(inner):
    operators = st.sampled_from(["+", "-", "*", "/", "//", "%", "<", "==", "and", "or", "if n else"])
    return st.builds("({} {} {})".format, inner, operators, inner)


@fuzz(60, text=st.recursive(st.sampled_from(["n", "0", "2", "-7", "1.5"]), _arithmetic, max_leaves=8))
def test_arithmetic_is_pythons(text):
    def outcome(evaluate, refusal):
        try:
            return repr(evaluate())
        except refusal:
            return "refused"

    ours = outcome(lambda: expressions.parse(text).evaluate({"n": 3}), ExpressionError)
    assert ours == outcome(lambda: eval(text, {"n": 3}), ZeroDivisionError)


_usual = st.sampled_from(["*", "*", "*", "1", "2", "*/7", "1-5", "1,3"])
_odd = joined([*"*/-,#0125L", "LW", "31", "59", "60", "feb", "mon", "sun", *ODD_TEXTS], most=3)


@st.composite
def cron_expressions(draw):
    fields = draw(st.lists(_usual, min_size=5, max_size=6))
    for _ in range(draw(st.integers(0, 2))):
        fields[draw(st.integers(0, len(fields) - 1))] = draw(_odd)
    return " ".join(fields)


@fuzz(
    80,
    expression=cron_expressions(),
    tz=st.sampled_from(["UTC", "Europe/Paris", "Australia/Lord_Howe", "Europe", "", "\0", "x" * 300]),
    start=st.sampled_from([datetime(2030, 3, 31, tzinfo=UTC), datetime(2030, 10, 27, 0, 59, tzinfo=UTC)]),
)
def test_a_cron_expression_is_refused_or_ticks_in_order(expression, tz, start):
    try:
        cron = Cron(expression, tz=tz)
    except ValueError as error:
        assert "cron expression" in str(error) or "time zone" in str(error)
        return
    since = start.timestamp()
    ticks = list(itertools.islice(cron.after(since), 3))
    assert since < ticks[0] < ticks[1] < ticks[2]
    assert cron.latest(since, ticks[2] - 1) == ticks[1]
