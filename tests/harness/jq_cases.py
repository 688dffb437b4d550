"""What the comparison with jq runs: awkward values for every function, and expressions for the language itself."""


def _lines(text: str) -> list[str]:
    """A line that is indented further goes on from the one before."""
    return [line.strip() for line in text.replace("\n        ", " ").splitlines() if line.strip()]


# Every function without arguments gets each of these as its input.
INPUTS = """[
    null, true, false, 0, 1, -1, 2, 7, 65, 0.5, -0.5, 1.5, 2.5, -2.5, 3.7, 10.10, 2.0, 1e3, 0.001, 1234567890,
    "", "a", "abc", " a b\\t", "007", "-1.50", "1e2", "true", "null", "[1,{\\"a\\":2}]", "Žluť 😀",
    "a,b\\"c'\\\\<&>\\n",
    "x\\u0000y", "YWJj", "2030-02-03T04:05:06Z",
    [], [null], [1], [3, 1, 2], [1, 1.0, 1.5], [65, 233, 128512], ["b", "a", "b"], [true, false], [[]], [[1, 2], [3]],
    [1, [2, [3, [4]]]], [null, 2, "a", [], {}, false], [{"key": "a", "value": null}, {"name": "b", "Value": 2}],
    [{"a": 2}, {"a": 1, "b": 0}], [2030, 1, 3, 4, 5, 6, 0, 33],
    {}, {"a": 1}, {"b": [1, {"c": null}], "a": {}}, {"b": "x", "a": "y"}
]"""

# A function of one value gets every pair of these, as its input and its argument. So does every operator.
PAIRS = """[
    null, true, false, 0, 1, -1, 2, 1.5, -2.5, 2.0, "", "a", "ab", "aéaba", [], [1], [0, 1], [1, 2, 1.0, 2], ["a"],
    ["a", "b"], [[1], ["a"]], [[1, [2]], 3], {}, {"a": 1}, {"a": {"b": 2}, "ab": null}
]"""

# The arguments of a function of two or three numbers.
NUMBERS = '[0, 1, -1, 2, 3, 10, 0.5, -2.5, 7.25, "1", null]'

TEXTS = r"""["", "test", "foo bar  Foo", "aab\nabb\n", "a.b-c_d[1]{2}", "Žluťoučký kůň 12", "2030-02-03"]"""
PATTERNS = r"""[
    "\\s*$", "(b$|^a)", "b$\\n", "(?s).*?$", "[^a]+$",
    "t", "^a", "b$", "\\Aa|b\\z", "b\\Z", "(?m)^a.*$", "a.*b", "[a-z]+", "[^a-z ]", "\\w+", "\\W", "\\d{2}", "\\s+",
    "\\bfoo\\b", "\\bk", "(a)|(b)", "(?<first>\\w)(?<second>x)?", "(\\d+)-(\\d+)", "(?i)FOO|ž", "o+?", "a{2,}", "a{x",
    "(?<=a)b", "(?<!a)b", "o(?= )", "a(?!a)", "(\\w)\\1", "(?<c>o)\\k<c>", "a++b", "a*+a", "(?>a|aa)b", "[[:alpha:]]+",
    "[[:upper:][:digit:]]", "[[:^alpha:]]", "[[:punct:]]", "\\p{Lu}", "\\P{L}+", "[\\w.-]+", "[]\\[]", "[[{]", "[a&&b]",
    "\\Q.b-\\E", "\\.|\\-|\\_", "f o o # comment", "[ ]", "\\x41|\\x{16F}", "a|aa|aab", "(", "[a", "*"
]"""
FLAGS = '[null, "g", "gi", "x", "gn", "s", "m", "p", "l", "q"]'

# Each is one expression, run on null.
LANGUAGE = _lines(r"""
    2 * 7 % 4, 12 / 2 % 4, 7 % 4 * 2, 2 * (7 % 4), 1 + 5 % 3, 10 - 2 - 3, -5 % 3, 2 * -3, 100 / 10 / 5
    {} | (.a = .b // 1), (.a = (.b // 1)), (.a |= . // 2), (null // .c = 3), (.a += 1 // 5)
    1 + 2 as $x | -$x
    true or false and false, (true or false) and false, (1 == 1 and 2 < 3), (null // false // 3)
    .5, 1., 1.e2, 007, 00.50, 1e-2, 1E2, -.5, [1,2][.5], 1.+1
    "\ud83d\ude00 \u00e9\t\/", "a\("b\("c")")", @base64 "<\("\ud83d\ude00")>", @sh "echo \("a b")\ud83d\ude00"
    (1, 2) + (10, 20), (1, 2) * (3, 4) - (0, 1), ((1, 2) < (2, 1)), ((1, 2) == (1, 3))
    "\(1, 2)-\(3, 4)", @uri "\("a b", "c")=\("é", "&")"
    {a: (1, 2), b: (3, 4)}, {("a", "b"): (1, 2)}
    (true, false) and (true, false), (true, false) or (true, false)
    [[1, 2], [3, 4]] | .[][0, 1], .[0, 1][0, 1], .[][0, 1:1, 2], [path(.[][0, 1])]
    pow(1, 2; 3, 4), setpath(["a"], ["b"]; 1, 2), [range(0, 1; 3, 4)]
    "k" as $k | {k: 1, "a b": 2} | {$k, k2: .k, "a b", "x\(1)": 3, ($k): 4, if: 5}
    (null, false, 1, 2) // 3, (empty // 4), ((null, false) // (5, 6))
    error("x") // 1
    {a: null, b: 1} | path((.a, .b) // .c), path(.a // .c), ((.a // .b) |= 5)
    if (true, false) then 1 elif null then 2 else 3 end, (4 | if false then 1 end)
    try error("x") catch ., try error({a: 1}) catch .a, try error(null) catch ., [(1, error("x"), 3)?]
    try (try error("a") catch error("b" + .)) catch .
    [1, {a: 2}, [3], "s", null] | [.[].a?], [.[][0]?], [.[][]?], [.[][1:]?], [..], [.. | numbers]
    label $out | 1, 2, break $out, 3
    [label $a | (1, 2) | label $b | ., break $b, 9]
    reduce (1, 2, 3) as $x (0; . + $x), reduce empty as $x (7; 1), reduce (1, 2) as $x (0, 10; . + $x)
    reduce (1, 2, 3) as $x (5; select($x != 2) | . + $x), reduce (1, 2) as $x (0; . + 1, . + 10)
    reduce (1, 2) as $x (0; empty)
    foreach (1, 2, 3) as $x (0; . + $x; [$x, .]), foreach (1, 2) as $x (0; . + 1, . + 10)
    foreach (1, 2, 3) as $x (5; select($x != 2) | . + $x; ., -.)
    [1, [2], {c: 3}] as [$a, [$b], {$c, d: $d}, $e] | [$a, $b, $c, $d, $e]
    {a: "b", b: 2} | . as {a: $key, (.a): $value, "a": $again} | [$key, $value, $again]
    {} as [$a] | $a
    ([1], {a: 2}, 3) as [$a] ?// {$a} ?// $b | [$a, $b]
    [3] as [$a] ?// [$b] | if $a != null then error("first") else [$a, $b] end
    1 as [$a] ?// {$a} | $a
    reduce ([1], {a: 2}) as [$a] ?// {$a} (0; . + $a)
    [1, 2, 3] | .[1.7], .[-1.2], .[1.2:2.2], .[nan], .[-1.5:], .[:-1.5], .[nan:nan], .[2:1], .[-9:9], .[1e30], .[1.0]
    "aé😀b" | .[1:3], .[-2:], .[:0], .[3:1], .[1.5:2.5], .[null:2]
    null | .[1:2], .a.b[0], .["a"]?
    [1, 2, 1, 2] | .[[1, 2]], .[[]], .[{start: 1, end: null}]
""")

UPDATES = _lines(r"""
    ["a", "b", "c", "d"] | del(.[0, 1]), del(.[1, 0]), del(.[0], .[-1]), del(.[1, 1]), del(.[3], .[-1]), del(.[9],
        .[-9])
    [0, 1, 2, 3, 4] | del(.[1:3], .[0]), del(.[1:][0]), del(.[:2], .[1:3]), del(.[] | select(. % 2 == 0)), del(.[1.5])
    {a: 1, b: 2, c: 3, d: 4} | del(.a), del(.b, .a), del(.z), del(.z.y), del(.[]), del(.), del(empty), (.a |= empty)
    {a: [{b: 1}, {b: 2}, {b: 3}]} | del(.a[] | select(.b != 2)), del(.a[0].b, .a[0]), del(.a[0], .a[1].b), del(..|.b?)
    {a: 1} | del(.a.b)
    [[1, 2], [3]] | delpaths([[0, 0], [0, 1], [1]]), delpaths([]), delpaths([[5, 5]]), delpaths([[0], [0, 0]])
    null | .a = 1, .a.b.c = 1, .[2] = 1, .a[1].b = 1, .[1:2] = [1], (.a += 1), (.a |= .), (.a |= empty), del(.a[0])
    null | .[-1] = 1
    null | .[] = 1
    null | (.[]? = 1), (.a[]? |= 1), (.a //= 3), (.[0] += [1]), setpath([]; 1), setpath(["a", 1]; 2)
    [1] | .[3] = 4, .[-1] = 2, (.[2] |= 5), .[1.5] = 9
    [1] | .[-2] = 0
    [1, 2, 3, 4] | (.[] |= empty), (.[] |= select(. > 2)), (.[] |= (., 0)), (.[0, 1] |= empty), (.[0, 0] += 1)
    [1, 2, 3] | .[1:] = [9], (.[:1] |= . + .), (.[1:][0] = 7), (.[5:] = [0]), (.[2:1] = [0]), (.[1:] |= empty)
    [1, 2, 3] | .[1:] = 1
    {a: 1, b: 2} | .a = (.b, 5), (.a += (.b, 5)), ((.a, .b) = .a + 1), ((.a, .b) |= . * 2), (.a -= 1), (.b /= 4),
        (.b %= 2)
    {a: false, b: 0} | (.[] //= 9), (.c //= empty), (.a = empty)
    {a: {b: 1}} | ((.a, .a.b) |= if type == "object" then .b += 1 else . * 10 end),
        ((.a, .a.b) |= select(type == "number"))
    [1, [2, {a: 3}]] | ((.. | numbers) += 1), (.. |= if type == "array" then . + [0] end), (first(.[]) = 0)
    [1, 2, 3] | (limit(2; .[]) = 0), (last = 0), (nth(1) = 0), (getpath([0], [1]) |= -.), ((.[] | select(. > 1)) = 0)
    [1, {a: 2}] | ((.[] | .a?) = 0), (try .[0] = 5), (.[] | try (.a = 1) catch "no"), ((label $x | .[0], break $x) = 7)
    {a: 1} | (if .a then .b else .c end) = 2, ((.a as $x | .b) = 3), ((.a | select(false)) = 4)
    {a: 1} | (.a + 1) = 2
    {a: 1} | .[0] = 1
    {a: [1]} | try (.a[0] |= error("mine")) catch .
    {a: [1, 2]} | path(.a[0], .a[1:], .a[:1], .b.c, .., .a[-1], first(.a[]), getpath(["x", 0]), empty)
    {a: [1, {b: null}], c: 2} | [paths], [paths(type == "number")], [paths(..)], pick(.a[1].b, .z), pick(.c),
        pick(empty)
    [1, 2, 3] | pick(.[1]), pick(first), to_entries
""")

FUNCTIONS = _lines(r"""
    [1, 2, 3] | map(. + 1), map(., .), map(empty), map_values(. + 1), map_values(empty), map_values(., 0), add(.[] * 2)
    {b: 1, a: 2} | map(. + 1), map_values(select(. > 1)), with_entries(.key += "x"),
        with_entries(select(.value > 1)), add(empty)
    [{key: "a", v: 1}] | from_entries | keys
    [1, null, 2] | any(. == null), all(. != null), any(.[]; . == 2), all(empty; false), any(empty; true),
        .[] | select(.)
    any(true, error("x"); .), all(false, error("x"); .), isempty(empty), isempty(1, error("x")), first(1, error("x"))
    [first(empty)], [last(empty)], last(1, 2), nth(1; 1, 2, 3), [nth(5; 1)], ([1, 2] | nth(1), nth(-1))
    nth(-1; 1)
    [limit(0, 1, 1.5, 5; 1, 2, 3)], [skip(0, 1, 1.5, 5; 1, 2, 3)], [limit(1; 1, error("x"))]
    limit(-1; 1)
    skip(-1; 1)
    [range(0; 10; 3)], [range(5; 0; -2)], [range(0; 3; 0)], [range(0; 3; -1)], [range(0; 1; 0.25)], [range(1.5; 4)]
    range("1"; 3)
    [{a: 2, b: 1}, {a: 1.0, b: 2}, {a: 1, b: 1}, {b: 0}] | sort_by(.a), sort_by(.a, .b), group_by(.a), unique_by(.a)
    [{a: 2, b: 1}, {a: 1, b: 2}, {a: 1, b: 3}, {a: 2, b: 4}] | min_by(.a), max_by(.a), ([] | min_by(.), max_by(.))
    [{b: 1}, {a: 2}, {a: 1, b: 0}, {a: 1}, [1, 2], [1], "b", "B", 10, 9.5, true, false, null] | sort, min, max, unique
    [1, 1.0, 1e0, 10e-1, 0, -0, 0.0] | unique | length
    [1.0, 2.50] | index(1), index(2.5), . - [1], contains([2.5]), inside([1, 2.5]), (2.5 | IN(2.50)), . == [1, 2.5]
    nan < 1, nan > 1, nan < nan, nan == nan, ([nan, 1, null] | sort),
        infinite > 1e308, -infinite < 0, infinite - infinite
    (nan, infinite, -infinite) | isnan, isinfinite, isnormal, isfinite, floor, abs, tostring == "null", [finites],
        [normals]
    2 | IN(1, 2), IN(empty), IN(1, 2; 2, 3), IN(1; 3)
    [{id: 1}, {id: "x"}, {id: null}] | INDEX(.id), INDEX(.[]; .id, "all")
    {a: 1} as $t | ["a", "b"] | JOIN($t; .), JOIN($t; .[]; .), JOIN($t; .[]; .; .[1])
    [1, {a: [2, "x"]}] | walk(if type == "number" then . + 1 end), walk(select(. != 2)),
        walk(if . == 1 or . == 2 then 8, 9 end)
    ({a: [1, {b: 2}], c: {}}, [], 1, [[[]]]) | fromstream(tostream), fromstream(tostream, tostream)
    [1 | truncate_stream([[0], 1], [[1, 0], 2], [[1, 0]], [[1]])], fromstream(1 | truncate_stream([[5, 6],
        [7]] | tostream))
    [1, "a b"] | format("text", "json", "csv", "tsv", "html", "uri", "sh", "base64"), ("YQ==" | format("base64d"))
    format("nothing")
    ("YQ", "YQ=", "w6k=", "") | @base64d
    "Y" | @base64d
    ("a%20b+c", "%C3%A9") | @urid
    [1, nan, "a\tb\\", "x\u0000"] | @csv, @tsv
    ("007", "01", "+1", ".5", "1.", "-.5e+2", "00.10", "1E3", "-0") | tonumber
    ("0x1", "1_0", "-", "", "1 2", "1e", "e1", ".", "--1", "1,5") | try tonumber catch "no"
    [65.5, -1, 55296, 1114112] | implode
    "\u00a0 a\u0085\n" | trim, ltrim, rtrim
    "abab" | gsub("a"; "1", "2"), sub("a"; empty), gsub("(?<x>.)"; if .x == "a" then "1", "2" else "3" end),
        sub("a"; null)
    "abab" | gsub(""; "-"), gsub("a*"; "X"), gsub("^"; ">"), gsub("$"; "<"), [splits("")], [match("b*"; "g").offset]
    "aXb" | test(["x", "i"]), match(["x", "ig"]).offset, capture(["(?<l>x)", "i"]), test("x"), [scan("[ab]")],
        [splits("X")]
    "abab" | sub("a"; 1)
    "a" * 300 + "é" | test("^\\w{1,400}$"), test("^\\w{1,299}$"), test("^(?=.*é)(?!.*b)[\\w ]{9,999}$")
""")

TIMES = _lines(r"""
    (0, 86399, 951782400, 1893456000, 1924991999, -3) | gmtime, todate, (gmtime | mktime, todate), (todate | fromdate)
    1893456000.5 | gmtime, todate, (gmtime | mktime)
    range(1893456000; 1925000000; 864000) | gmtime | (.[2] += 30), (.[1] += 13), (.[3] -= 50), (.[2] = 0) | mktime
    1896321906 | strftime("%Y-%m-%d %H:%M:%S", "%a %A %b %B %e %j %y %%", "%I %p %u %w %F %T %D", "%s %z %V %G")
    1896321906 | gmtime | strftime("%d.%m.%Y"), todateiso8601
    "2030-02-03T04:05:06Z" | fromdate, fromdateiso8601, (strptime("%Y-%m-%dT%H:%M:%SZ") | ., mktime)
    "03.01.2030" | strptime("%d.%m.%Y") | ., mktime, (strftime("%m") | tonumber)
    "3 Feb 2030 16:05" | strptime("%d %b %Y %H:%M") | mktime
    "soon" | strptime("%Y")
""")
