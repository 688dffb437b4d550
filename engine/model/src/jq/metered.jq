# jaq's regular expression functions are built on these three, which charge for the work first.

def matches($pattern; $flags): _charge_regex($pattern; $flags) | _matches($pattern; $flags);
def split_matches($pattern; $flags): _charge_regex($pattern; $flags) | _split_matches($pattern; $flags);
def split_($pattern; $flags): _charge_regex($pattern; $flags) | _split($pattern; $flags);
