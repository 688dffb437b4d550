# Functions of jq that jaq lacks or defines differently.

def join($separator):
  reduce (.[] | if . == null then "" else tostring end) as $part (null;
    if . == null then $part else . + ($separator + $part) end) // "";

def from_entries:
  reduce .[] as $entry ({};
    .[$entry | .key // .k // .name // .Name // .Key // .K | tostring] =
      ($entry | if has("value") then .value elif has("v") then .v else .Value end));
def with_entries(f): to_entries | map(f) | from_entries;

def xpath($path): xpath($path; {});
def xpath_all($path): xpath_all($path; {});
def xslt($file): xslt($file; {});

def leaf_paths: paths(scalars);
def IN(candidates): . as $sought | any(candidates; . == $sought);
def IN(source; candidates): any(source | IN(candidates); .);
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);

def @csv: map(if isstring then "\"" + (split("\"") | join("\"\"")) + "\"" end) | join(",");
def @tsv:
  map(if isstring then
    reduce (["\\", "\\\\"], ["\t", "\\t"], ["\n", "\\n"], ["\r", "\\r"]) as [$raw, $escaped] (.;
      split($raw) | join($escaped))
  end) | join("\t");
