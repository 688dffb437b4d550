"""Numbers are decimal and compare by value, and a comparison or division that has no answer fails."""

import decimal
import json
import random
from decimal import Decimal
from xml.sax.saxutils import escape

import pytest

from harness.scenario import process

JSON = {"content-type": "application/json"}


def deploy(api, expression):
    reply = f'<reply operation="run"><body>{escape(expression)}</body></reply>'
    api.deploy(process("sums", '<receive operation="run" variable="x" createInstance="yes"/>' + reply))


def text_of(api, expression, body="null"):
    deploy(api, expression)
    answer = api.try_call("sums", "run", body, headers=JSON)
    assert answer.status_code == 200, answer.text
    return answer.text


def test_money_comes_out_as_on_paper(api):
    sums = {
        "42.50 * 0.19 * 100 | round / 100": "8.08",
        "0.1 + 0.2 == 0.3": "true",
        "19.99 * 100 | floor": "1999",
        "1.005 * 100 | round": "101",
        "[range(10) | 0.1] | add": "1",
        "[range(0; 1; 0.1)] | length": "10",
        "$x.price * 3": "30.3",
        "$x.price": "10.10",
        "$x.id + 1": "123456789012345678901234567890123456789012346",
        "$x.id * 7 / 7 == $x.id": "true",
        "$x.id % 1000": "345",
        "99999999999999999.99 + 0.02 | ., ceil, fabs, trunc": "100000000000000000.01,100000000000000001,"
        "100000000000000000.01,100000000000000000",
        "2 / 3": "0.6666666666666666666666666666666667",
        "1000 * pow(1.05; 3), pow(10; -2), pow(2; 70)": "1157.625,0.01,1180591620717411303424",
        "fmod(5.3; 1), (2.5, 3.5 | rint), (-2.5 | round), (1.1 | modf[0])": "0.3,2,4,-3,0.1",
        "0.00001 * 0.001, 1e30 * 1e30, 1e-30 / 1e30": "0.00000001,1e60,1e-60",
        '"0.10" | tonumber * 3': "0.3",
    }
    body = '{"price": 10.10, "id": 123456789012345678901234567890123456789012345}'
    assert text_of(api, "[" + ",".join(f"({one})" for one in sums) + "]", body) == f"[{','.join(sums.values())}]"


def test_arithmetic_agrees_with_decimal128(api):
    chance = random.Random(13)

    def number():
        digits = "".join(chance.choices(chance.choice(["0123456789", "05", "09"]), k=chance.randint(0, 38)))
        return f"{chance.choice(['', '-'])}{chance.randint(1, 9)}.{digits}0e{chance.randint(-40, 40)}"

    pairs = [(number(), number()) for _ in range(1000)]
    body = "[" + ",".join(f"[{a},{b}]" for a, b in pairs) + "]"
    found = text_of(api, "[$x[] as [$a, $b] | [$a + $b, $a - $b, $a * $b, $a / $b, $a < $b, ($a | floor)]]", body)
    with decimal.localcontext(decimal.Context(prec=34, rounding=decimal.ROUND_HALF_EVEN)):
        exact = [map(Decimal, pair) for pair in pairs]
        expected = [[a + b, a - b, a * b, a / b, a < b, a.to_integral(decimal.ROUND_FLOOR)] for a, b in exact]
    assert json.loads(found, parse_float=Decimal) == expected


def test_numbers_that_a_float_cannot_tell_apart_are_different(api):
    body = "[9007199254740993, 9007199254740992.0, 9007199254740993.00, 9.007199254740992e15]"
    expression = """$x | [.[0] == .[1], .[0] == .[2], .[0] > .[1], [.[0]] == [.[1]], {a: .[0]} > {a: .[1]},
        (unique | length), (group_by(.) | map(length)), indices(.[0]), (. - [.[1]] | length),
        (.[:1] | contains([9007199254740992.0])), 1e400 < 1e401, 1e-400 > 0]"""
    expected = [False, True, True, False, True, 2, [2, 2], [0, 2], 2, False, True, True]
    assert json.loads(text_of(api, expression, body)) == expected


@pytest.mark.parametrize(
    ("expression", "hint"),
    [
        ("$x.amount > 1000", "convert the string with `tonumber`"),
        ("$x.amuont < 100", "check the field's name"),
        ("[1, true] | map(select(. >= 1))", "one type"),
        ("1 / 0 > 5", "division by zero"),
        ("1.5 / 0.0 | isinfinite", "division by zero"),
        ("5 % 0.5", "division by zero"),
        ("1e6000 * 1e6000", "outside the range"),
        ("1e999999999999 + 1", "outside the range"),
    ],
)
def test_what_has_no_answer_fails_with_a_hint_and_can_be_caught(api, expression, hint):
    assert hint in text_of(api, f"try ({expression}) catch .", '{"amount": "5"}')
    deploy(api, expression)
    assert api.try_call("sums", "run", {"amount": "5"}).status_code == 500
    [instance] = api.instances(status="incident")
    assert "expressionFailed" in json.dumps(api.instance(instance["id"]))


def test_half_a_surrogate_pair_costs_one_character_and_not_the_message(api):
    body = r'{"note": "cut \ud83d", "total": 5}'
    assert json.loads(text_of(api, "[$x.note, $x.total, ($x.note | length)]", body)) == ["cut \ufffd", 5, 5]
    assert text_of(api, "$x", body) == body
    assert text_of(api, r'"\"\\udc00\"" | fromjson') == "\ufffd"

    api.send("notes", body, headers=JSON)
    batch = rf'{{"messages": [{{"body": {body}, "properties": {{"p": "\ude00"}}}}]}}'
    assert api.request("POST", "queues/notes/batch", batch, headers=JSON).is_success
    messages = api.take("notes", 2)
    assert [message["body"]["note"] for message in messages] == ["cut \ufffd"] * 2
    assert messages[1]["properties"] == {"p": "\ufffd"}

    assert api.request("PUT", "settings/note", body, headers=JSON).status_code == 201
    assert api.get("settings/note")["value"]["total"] == 5


def test_a_json_schema_judges_numbers_by_their_decimal_value(api):
    long = "1234567890123456789012345"
    # A schema, the values that fit it, and those that do not.
    rules = [
        ('{"const": 1}', ["1.0", "10e-1"], ["1.00000000000000000001"]),
        (f'{{"enum": [{long}, 0.10]}}', [f"{long}.0", "0.1"], [f"{long[:-1]}6", "0.10000000000000000001"]),
        ('{"multipleOf": 0.01}', ["19.99", "0", "-0.07", f"{long}.67", '"text"'], ["19.991", f"{long}.678"]),
        ('{"multipleOf": 3}', ["9007199254740993", "6.0"], ["9007199254740992", "1e20"]),
        ('{"not": {"multipleOf": 0.1}}', ["0.35"], ["0.3"]),
        ('{"contains": {"multipleOf": 0.01}}', ["[0.001, 19.99]"], ["[0.001]"]),
        ('{"if": {"multipleOf": 0.05}, "else": false, "allOf": [{"minimum": 1}]}', ["1.15"], ["1.16", "0.5"]),
        ('{"properties": {"const": {"multipleOf": 0.1}}}', ['{"const": 0.3}'], ['{"const": 0.35}']),
        ('{"const": {"multipleOf": 2}}', ['{"multipleOf": 2.0}'], ["{}"]),
        ('{"uniqueItems": true}', [f"[{long}, {long[:-1]}6, {long[:-1]}7]"], ["[1, 1.0]", f"[{long}, {long}.0]"]),
        ('{"maximum": 9223372036854775807}', ["9223372036854775807"], ["9223372036854775808"]),
        ('{"minimum": -9223372036854775808}', ["-9223372036854775807"], ["-9223372036854775809"]),
        ('{"exclusiveMinimum": 100}', ["100.00000000000000000001"], ["100.0", "99.99999999999999999999"]),
        ('{"type": "integer"}', ["2.0", "1e3", long], ["2.00000000000000000001"]),
    ]
    files = {f"{n}.json": schema for n, (schema, _, _) in enumerate(rules)}
    receive = '<receive operation="check" schema="{}.json" createInstance="yes"/>'
    api.deploy_files(files | {f"{n}.xml": process(f"rule{n}", receive.format(n)) for n in range(len(rules))})
    for n, (schema, fitting, others) in enumerate(rules):
        fits = [one for one in fitting + others if api.try_call(f"rule{n}", "check", one, headers=JSON).is_success]
        assert fits == fitting, schema
    assert "at /: 19.991 is not multipleOf 0.01" in api.try_call("rule2", "check", "19.991", headers=JSON).text
