# The built-ins that jaq lacks, or defines differently from jq. These shadow jaq's own.
# A name that begins with `_` and is not defined here is written in Rust, in natives.rs.

def header($name): _headers[$name];

def IN(choices): . as $item | any(choices; . == $item);
def IN(items; choices): any(items | IN(choices); .);
def INDEX(rows; name): reduce rows as $row ({}; .[$row | name | tostring] = $row);
def INDEX(name): INDEX(.[]; name);
def JOIN($index; name): map([., $index[name]]);
def JOIN($index; rows; name): rows | [., $index[name]];
def JOIN($index; rows; name; combine): JOIN($index; rows; name) | combine;

def isfinite: isnumber and (isinfinite | not);
def isnormal: isnumber and isfinite and fabs >= 2.2250738585072014e-308;
def normals: select(isnormal);

# An update through `getpath` recurses once for each step of the path, so it checks the stack.
def getpath($path): reduce $path[] as $step (.; _check_stack as $_ | .[$step]);
def setpath($path; $value): getpath($path) = $value;
def del(f): delpaths([path(f)]);
def pick(f): . as $whole | reduce path(f) as $path (null; setpath($path; $whole | getpath($path)));
def leaf_paths: paths(scalars);
def paths(f): skip(1; path_value(..)) | select(.[1] | f) | .[0];

def tostream:
  def events($path):
    if (isarray or isobject) and length > 0 then
      keys_unsorted as $keys | ($keys[] as $key | .[$key] | events($path + [$key])), [$path + $keys[-1:]]
    else [$path, .] end;
  events([]);

def from_entries:
  reduce .[] as $entry ({};
    .[$entry | .key // .Key // .name // .Name] = ($entry | if has("value") then .value else .Value end));
def with_entries(f): to_entries | map(f) | from_entries;

def flatten($depth):
  if $depth < 0 then error("flatten depth must not be negative") else _flatten($depth) end;
def flatten: _flatten(infinite);
def transpose: [range(map(length) | max // 0) as $column | map(.[$column])];
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1];

def ltrimstr($start): if isstring and ($start | isstring) then _ltrimstr($start) end;
def rtrimstr($stop): if isstring and ($stop | isstring) then _rtrimstr($stop) end;
def trimstr($both): ltrimstr($both) | rtrimstr($both);

# A pattern may come in an array with its flags.
def test($pattern; $flags): _test($pattern; $flags);
def test($pattern): if $pattern | isarray then _test($pattern[0]; $pattern[1]) else _test($pattern; null) end;
def match($pattern; $flags): _matches($pattern; $flags)[];
def match($pattern): if $pattern | isarray then match($pattern[0]; $pattern[1]) else match($pattern; null) end;
def _named_groups: reduce (.captures[] | select(.name)) as $group ({}; .[$group.name] = $group.string);
def capture($pattern; $flags): match($pattern; $flags) | _named_groups;
def capture($pattern): match($pattern) | _named_groups;
def scan($pattern; $flags):
  match($pattern; "g" + $flags) | if .captures == [] then .string else .captures | map(.string) end;
def scan($pattern): scan($pattern; null);
def split($pattern; $flags): _split($pattern; $flags);
def splits($pattern; $flags): _split($pattern; $flags)[];
def splits($pattern): splits($pattern; null);
def sub($pattern; f; $flags): _substitute($pattern; $flags; f);
def sub($pattern; f): sub($pattern; f; null);
def gsub($pattern; f; $flags): sub($pattern; f; "g" + $flags);
def gsub($pattern; f): sub($pattern; f; "g");

# jaq's date functions would overflow if they were given nanoseconds in place of seconds.
def _seconds: if isarray then . elif fabs < 1e12 then . else error("\(.) is too far off to be seconds") end;
def gmtime: _seconds | _gmtime;
def localtime: _seconds | _localtime;
def strftime($format): _seconds | _strftime($format);
def strflocaltime($format): _seconds | _strflocaltime($format);
def todateiso8601: strftime("%Y-%m-%dT%H:%M:%SZ");
def todate: todateiso8601;
def gamma: lgamma;

def _cells(quote):
  if isarray then . else error("cannot use \(tojson) as a row") end
  | map(if isstring then quote elif isarray or isobject then error("cannot use \(tojson) as a cell") end);
def _replace($old; $new): . / $old | join($new);
def @csv: _cells("\"" + _replace("\""; "\"\"") + "\"") | join(",");
def @tsv:
  _cells(_replace("\\"; "\\\\") | _replace("\t"; "\\t") | _replace("\n"; "\\n") | _replace("\r"; "\\r"))
  | join("\t");
def @sh: if isarray then . else [.] end | _cells("'\(escape_sh)'") | map(tostring) | join(" ");
def @base64d: tostring | _decode_base64;
