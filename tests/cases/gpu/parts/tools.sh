# Shell functions for the run lines of the kernels in the folder above.

# ramp N [FIRST]: a JSON array of N unequal numbers from 0.3 to 1.3.
ramp() { jq -nc "[range(${2:-0}; ${2:-0} + $1) | (8000 + 5000 * (1.7 * . | sin) | round) / 10000]"; }

# filled N VALUE: a JSON array of N copies of VALUE.
filled() { jq -nc "[range($1) | $2]"; }

zeros() { filled "$1" 0; }

# expect CONDITION: fails unless the output of `adjoin run --json` on its input meets a condition of jq's, in which
# near(GOT; WANTED; TOLERANCE) compares two arrays.
expect() {
  local near='def near(got; wanted; tolerance): (got | length) == (wanted | length) and
    ([got, wanted] | transpose | all((.[0] - .[1] | fabs) <= tolerance));'
  local output
  output=$(cat) && [ -n "$output" ] || return 1
  echo "$output" | jq -e "$near $1" >/dev/null || { echo "wrong: not so that $1" | tr -s '\n ' ' '; return 1; }
}

# may_refuse ARGUMENTS...: runs adjoin. If it refuses a line of the case, and it is not the compiler that rejects that
# line, this repeats the message in the form that `or: refused` looks for.
may_refuse() {
  adjoin "$@" 2>"$T/errors" && return
  if grep -q "$F:[0-9]" "$T/errors" && ! grep -qE ':[0-9]+:[0-9]+: (fatal )?error' "$T/errors"; then
    sed 's/^error: /adjoin: /' "$T/errors" >&2
  else
    cat "$T/errors"
  fi
  return 1
}

# entry KERNEL: that kernel's part of $T/k.ptx.
entry() { awk -v start="entry $1(" 'index($0, start) { inside = 1 } inside { print } /^}/ { inside = 0 }' "$T/k.ptx"; }

# has KERNEL PATTERN, and lacks KERNEL PATTERN: whether a line of that kernel's PTX matches.
has() { entry "$1" | grep -E "$2" >/dev/null || { echo "wrong: $1 has no $2"; return 1; }; }
lacks() { has "$1" entry && ! has "$@" >/dev/null || { echo "wrong: $1 has $2"; return 1; }; }

# at_most KERNEL LIMIT WHAT: whether ptxas reports no more than that many "registers" or "bytes stack frame".
at_most() {
  local used
  used=$(ptxas -v -arch=sm_80 -e "$1" "$T/k.ptx" -o "$T/k.cubin" 2>&1 | grep -oE "[0-9]+ $3" | sort -n | tail -1)
  [ -n "$used" ] && [ "${used%% *}" -le "$2" ] || { echo "wrong: $1 takes $used, over $2"; return 1; }
}

# exact_remainders: fails if $T/k.ptx truncates a rounded quotient, as t - trunc(t / p) * p does.
exact_remainders() {
  awk -F'[ \t,;]+' '/\.entry|\.func/ { split("", quotient) }
    $2 ~ /^div\.(rn|full)/ { quotient[$3] = 1 }
    $2 ~ /^cvt\.rzi/ && $4 in quotient { print "wrong: a remainder comes from a rounded quotient"; exit 1 }' "$T/k.ptx"
}
