# Functions of jq that jaq lacks or defines differently. Here `<` is the order of sorting, and takes any two types.

def _expect($type): if type != $type then error("cannot use \(tojson | .[:60]) as \($type)") end;
def _count: if _expect("number") < 0 then error("cannot count up to \(.), which is negative") end;

# Generators

def range($from; $to; $step): if $step == 0 then empty else _range($from; $to; $step) end;
def range($from; $to): _range($from | _expect("number"); $to | _expect("number"); 1);
def range($to): range(0; $to);
def limit($count; f): _limit($count | _count; f);
def skip($count; f): _skip($count | _count | floor; f);
def nth($index; f): first(skip($index; f));
def IN(candidates): . as $sought | any(candidates; . == $sought);
def IN(source; candidates): any(source == candidates; .);

# Paths

def getpath($path): reduce ($path | _expect("array"))[] as $step (.; .[$step]);
def del(f): delpaths([path(f)]);
def leaf_paths: paths(scalars);
def pick(f): reduce path_value(f) as [$path, $value] (null; setpath($path; $value));
def walk(f): def visit: (if isarray then map(visit) elif isobject then .[] |= visit end) | f; visit;

def tostream:
  def events($at):
    if . >= [] and length > 0 then
      key_values | (.[] as [$key, $item] | $item | events($at + [$key])), [$at + [.[-1][0]]]
    else [$at, .] end;
  events([]);
def fromstream(events):
  foreach events as $event ({};
    (if .whole then {} end)
    | if ($event | length) == 2
      then setpath(["value"] + $event[0]; $event[1]) | .whole = ($event[0] == [])
      else .whole = (($event[0] | length) == 1) end;
    select(.whole).value);
def truncate_stream(events): . as $levels | null | events | select((.[0] | length) > $levels) | .[0] |= .[$levels:];

# Arrays and objects

def reverse: if isarray then _reverse elif length == 0 then [] else _expect("array") end;
def flatten($levels):
  def items($left): .[] | if isarray and $left != 0 then items($left - 1) end;
  [items($levels | _count)];
def flatten: flatten(infinite);
def transpose: [range(map(length) | max // 0) as $column | map(.[$column])];
def combinations:
  def from($lists; $at): if $at == ($lists | length) then . else . + ($lists[$at][] | [.]) | from($lists; $at + 1) end;
  . as $lists | [] | from($lists; 0);
def combinations($count): . as $list | [range($count) | $list] | combinations;
def rindex($part): indices($part) | .[-1:][0];

def from_entries:
  reduce .[] as $entry ({};
    .[$entry | .key // .Key // .name // .Name // .k // .K // error("an entry has no key: \(tojson | .[:60])") | tostring] =
      ($entry | if has("value") then .value elif has("Value") then .Value else .v end));
def with_entries(f): to_entries | map(f) | from_entries;

def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def JOIN($table; rows; key): rows | [., $table[key]];
def JOIN($table; rows; key; combine): JOIN($table; rows; key) | combine;
def JOIN($table; key): [JOIN($table; .[]; key)];

# Numbers

def have_decnum: true;
def have_literal_numbers: true;
def fabs: _expect("number") | abs;
def fmax($x; $y): [$x, $y | _expect("number")] | max;
def fmin($x; $y): [$x, $y | _expect("number")] | min_by(isnan, .);
def fdim($x; $y): ($x | _expect("number")) - $y | if $x <= $y and ([$x, $y | isnan] | any | not) then 0 end;
def fma($x; $y; $z): ($x | _expect("number")) * ($y | _expect("number")) + ($z | _expect("number"));
def modf: trunc as $whole | [if isinfinite then 0 else . - $whole end, $whole];
def remainder($x; $y): fmod($x; 2 * $y) | if $y | isinfinite | not then . - $y * (. / $y | rint) end;
def drem($x; $y): remainder($x; $y);
def exp10: pow(10; .);
def gamma: lgamma;
def ldexp($x; $power): _ldexp($x; $power | trunc);
def scalbln($x; $power): ldexp($x; $power);
def scalb($x; $power): if ($power | trunc) == $power then ldexp($x; $power) else $x | _expect("number") | nan end;

# Strings

def toboolean:
  if isboolean then . elif . == "true" then true elif . == "false" then false
  else error("cannot parse \(tojson | .[:60]) as a boolean") end;
def trimstr($end): ltrimstr($end) | rtrimstr($end);

def _cell: if . >= [] then error("cannot write \(tojson | .[:60]) as one field; use tojson") end;
def join($separator):
  reduce (.[] | if . == null then "" else _cell | tostring end) as $part (null;
    if . == null then $part else . + ($separator + $part) end) // "";
def _escape($pairs): reduce $pairs[] as [$raw, $escaped] (.; if contains($raw) then split($raw) | join($escaped) end);
def _escape_nul: _escape([["\u0000", "\\0"]]);
def _row(text): _expect("array") | map(if isstring then text | _escape_nul elif isnan then null end);

def @csv: _row("\"" + _escape([["\"", "\"\""]]) + "\"") | join(",");
def @tsv: _row(_escape([["\\", "\\\\"], ["\t", "\\t"], ["\n", "\\n"], ["\r", "\\r"]])) | join("\t");
def @html: tostring | escape_html | _escape_nul;
def @sh:
  [(if isarray then .[] end) | if isstring then "'\(escape_sh | _escape_nul)'" else _cell | tostring end]
  | join(" ");
def format($name):
  if $name == "text" then @text elif $name == "json" then @json elif $name == "csv" then @csv
  elif $name == "tsv" then @tsv elif $name == "html" then @html elif $name == "sh" then @sh
  elif $name == "uri" then @uri elif $name == "urid" then @urid
  elif $name == "base64" then @base64 elif $name == "base64d" then @base64d
  else error("there is no format \($name | tojson | .[:60])") end;

# Regular expressions. Where there is one argument, it may be [pattern, flags].

def _with_flags: if isarray then . else [.] end;
def test($regex): ($regex | _with_flags) as [$pattern, $flags] | test($pattern; $flags);
def match($regex): ($regex | _with_flags) as [$pattern, $flags] | match($pattern; $flags);
def capture($regex): ($regex | _with_flags) as [$pattern, $flags] | capture($pattern; $flags);
def scan($pattern; $flags): matches($pattern; "g" + $flags)[] | map(.string) | if length > 1 then .[1:] else .[0] end;
def scan($pattern): scan($pattern; null);

# XML

def xpath($path): xpath($path; {});
def xpath_all($path): xpath_all($path; {});
def xslt($file): xslt($file; {});
def xquery($file): xquery($file; {});
