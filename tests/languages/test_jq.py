"""Expressions give the result that jq 1.8 gives, and fail where it fails, but for the differences that are listed here.

The reference is libjq itself, from the Python package `jq`. Both sides run the same text.
"""

import json
import math
from datetime import datetime, timedelta
from decimal import Decimal
from xml.sax.saxutils import escape

import jq
import pytest

from harness import jq_cases as cases
from harness.scenario import process

FAILS = "fails"
BUILTINS = set(jq.compile("builtins[]").input_value(None).all())

# They may never end, or reach outside the instance.
REFUSED = set(
    """builtins/0 debug/0 debug/1 env/0 get_jq_origin/0 get_prog_origin/0 get_search_list/0 halt/0 halt_error/0
    halt_error/1 input/0 input_filename/0 input_line_number/0 inputs/0 jn/2 localtime/0 modulemeta/0 recurse/1
    recurse/2 repeat/1 stderr/0 strflocaltime/1 until/2 while/2 yn/2""".split()  # noqa: SIM905
)
OF_ONE_VALUE = """bsearch combinations contains delpaths endswith error flatten getpath has in index indices inside join
    ltrimstr nth range rindex rtrimstr split startswith trimstr""".split()  # noqa: SIM905
OF_NUMBERS = """atan2/2 copysign/2 drem/2 fdim/2 fma/3 fmax/2 fmin/2 fmod/2 hypot/2 ldexp/2 nextafter/2 nexttoward/2
    pow/2 range/2 remainder/2 scalb/2 scalbln/2""".split()  # noqa: SIM905
OPERATORS = ["+", "-", "*", "/", "%", "==", "!=", "<", "<=", ">", ">=", "and", "or", "//"]
ON_PATTERNS = [
    "test($a; $b)",
    "match($a; $b)",
    "capture($a; $b)",
    "scan($a; $b)",
    "split($a; $b)",
    "splits($a; $b)",
    'sub($a; "<\\(.first)>"; $b)',
    'gsub($a; "-"; $b)',
]
WRITTEN = {"language": cases.LANGUAGE, "updates": cases.UPDATES, "functions": cases.FUNCTIONS, "times": cases.TIMES}


def kind(value):
    return "number" if isinstance(value, int | Decimal) and not isinstance(value, bool) else type(value)


def is_meant(call, case, ours, theirs):
    """Whether a difference is one of those that the manual lists."""
    name, [value, *arguments] = call.partition("(")[0], case
    if call in (". < $a", ". <= $a", ". > $a", ". >= $a"):
        return ours == FAILS and kind(value) != kind(arguments[0])
    if name in ("fmod", "drem", "remainder", "pow"):
        divides_by_zero = arguments[0] == 0 and arguments[1] < 0 if name == "pow" else arguments[1] == 0
        return ours == FAILS and divides_by_zero
    if (name in ("tojson", "tostring") or name.startswith("@")) and str(value) == "1E+3":
        return ours != FAILS  # A number keeps its spelling, 1e3.
    if "1893456000.5" in call:
        return ours == [theirs[0], "2030-01-01T00:00:00.5Z", Decimal("1893456000.5")]  # jq drops the fraction.
    if name in ("gmtime", "todate", "todateiso8601") and kind(value) == "number" and value % 1:
        # jq drops the fraction, or before 1970 is a second off.
        time = datetime(1970, 1, 1) + timedelta(seconds=float(value))
        if name == "gmtime":
            return ours[0][:6] == [time.year, time.month - 1, time.day, time.hour, time.minute, (value + 60) % 60]
        return ours == [time.isoformat().rstrip("0") + "Z"]
    if name in ("mktime", "todate", "todateiso8601") and value == []:
        return ours == FAILS
    if name in ("todate", "todateiso8601") and theirs != FAILS:
        return ours == [theirs[0].zfill(20)]  # ISO 8601 gives a year four digits.
    return {
        "exp10": ours == [Decimal("1e1000")],  # More than a float can hold.
        "fromjson": ours == FAILS and value == "007",
        "flatten": ours == FAILS and [kind(depth) for depth in arguments] not in ([], ["number"]),
        "@base64d": "\ufffd" in str(theirs),
        "contains": ours == [False] and {kind(one) for one in case} == {bool},
        "inside": ours == [False] and {kind(one) for one in case} == {bool},
    }.get(name, False)


def same(ours, theirs):
    """jq's numbers are binary, so they agree with ours only to about 15 digits. The order of keys counts."""
    if kind(ours) != kind(theirs):
        return False
    if isinstance(ours, dict):
        # jq lists the fields of a group that matched nothing in another order.
        in_order = list(ours) == list(theirs) or ("offset" in ours and set(ours) == set(theirs))
        return in_order and all(same(ours[key], theirs[key]) for key in ours)
    if isinstance(ours, list):
        return len(ours) == len(theirs) and all(map(same, ours, theirs))
    return math.isclose(ours, theirs, rel_tol=1e-14) if kind(ours) == "number" else ours == theirs


def outcomes(call, *lists):
    """An expression for the JSON text of what `call` yields on each choice of an input, `$a`, `$b` and `$c`."""
    names = ["$input", "$a", "$b", "$c"][: len(lists)]
    loops = "".join(f"{values}[] as {name} | " for values, name in zip(lists, names, strict=True))
    return f'[{loops}[[{", ".join(names)}], try [$input | {call}] catch "{FAILS}"]] | tojson'


def deployment(expressions):
    steps = "".join(f'<assign variable="r{n}">{escape(text)}</assign>' for n, text in enumerate(expressions))
    results = ", ".join(f"$r{n}" for n in range(len(expressions)))
    start = '<receive operation="run" createInstance="yes"/>'
    return process("expressions", f'{start}{steps}<reply operation="run"><body>[{results}]</body></reply>')


def assert_agree(api, calls):
    """Each of `calls` is an expression, and then the lists of values to try it on."""
    expressions = [outcomes(*call) for call in calls]
    api.deploy(deployment(expressions))
    differences = []
    for (call, *_), expression, text in zip(calls, expressions, api.call("expressions", "run"), strict=True):
        reference = jq.compile(expression).input_value(None).first()
        rows = zip(json.loads(text, parse_float=Decimal), json.loads(reference, parse_float=Decimal), strict=True)
        differences += [
            f"{call} on {case}: {ours}, but in jq {theirs}"
            for (case, ours), (_, theirs) in rows
            if not same(ours, theirs) and not is_meant(call, case, ours, theirs)
        ]
    assert not differences, "\n".join(differences)


def test_the_reference_is_jq_1_8():
    assert {"trimstr/1", "skip/2", "toboolean/0"} <= BUILTINS


def test_every_function_without_arguments(api):
    names = sorted(name[:-2] for name in BUILTINS - REFUSED - {"now/0"} if name.endswith("/0"))
    formats = ["@text", "@json", "@html", "@uri", "@urid", "@csv", "@tsv", "@sh", "@base64", "@base64d", "-.", ".[]"]
    assert_agree(api, [(name, cases.INPUTS) for name in names + formats])


def test_every_function_of_one_value_and_every_operator(api):
    calls = [f"{name}($a)" for name in OF_ONE_VALUE] + [f". {operator} $a" for operator in OPERATORS]
    calls += [".[$a]", ".[$a:]", ".[$a] = 9", "del(.[$a])", "setpath($a; 9)"]
    assert_agree(api, [(call, cases.PAIRS, cases.PAIRS) for call in calls])


def test_every_function_of_numbers(api):
    arguments = {"2": "($a; $b)", "3": "($a; $b; $c)"}
    calls = [(name[:-2] + arguments[name[-1]], "[null]", *[cases.NUMBERS] * int(name[-1])) for name in OF_NUMBERS]
    assert_agree(api, calls)


def test_regular_expressions(api):
    on_all_flags = [
        (ON_PATTERNS[1], f"[{json.dumps(text)}]", cases.PATTERNS, cases.FLAGS) for text in json.loads(cases.TEXTS)
    ]
    assert_agree(api, on_all_flags + [(call, cases.TEXTS, cases.PATTERNS, '["g"]') for call in ON_PATTERNS])


@pytest.mark.parametrize("topic", WRITTEN)
def test_written_expressions(api, topic):
    assert_agree(api, [(f"({expression})", "[null]") for expression in WRITTEN[topic]])


def arities(text):
    """Each `name/arity` that is called with arguments in the text."""
    found, open_calls, word = set(), [], ""
    for character in text:
        if character == "(":
            open_calls.append([word, 1])
        elif character == ";" and open_calls:
            open_calls[-1][1] += 1
        elif character == ")" and open_calls:
            found.add("{}/{}".format(*open_calls.pop()))
        word = word + character if character.isalnum() or character == "_" else ""
    return found


def test_no_function_of_jq_is_left_out():
    written = [expression for expressions in WRITTEN.values() for expression in expressions]
    tried = {f"{name}/1" for name in OF_ONE_VALUE}.union(OF_NUMBERS, *map(arities, written + ON_PATTERNS))
    assert {name for name in BUILTINS - REFUSED - tried if not name.endswith("/0")} == set()


def test_the_other_functions_are_refused_at_deployment_with_a_reason(api):
    for name, arity in (builtin.split("/") for builtin in sorted(REFUSED)):
        call = f"{name}({'; '.join('.' * int(arity))})" if arity != "0" else name
        with pytest.raises(Exception, match=f"`{name}` is not available: "):
            api.deploy(deployment([call]))
