#!/bin/sh
# Compiles the eval loop with Clang: compile_loop.sh OBJECT COMMAND...
#
# Now and then the register allocator keeps the loop's stack pointer in memory,
# which makes all Python code a tenth slower. A small change in the source or in
# the training decides that. So the loop is compiled in several ways, and the
# object kept is the one whose spills cost least by the profile. Short of such
# an accident the first way is the fastest, so its cost counts half.
set -eu
object=$1
shift
trap 'rm -f "$object".try*' EXIT

# try NUMBER OPTION COMMAND...
try() {
    draft=$object.try$1
    option=$2
    shift 2
    "$@" -mllvm "$option" -Rpass-missed=regalloc -o "$draft" 2>"$draft.log" || {
        cat "$draft.log" >&2
        return
    }
    # A remark reads "... 1.3e+02 total spills cost ... generated in function".
    awk -v draft="$draft" '
        /generated in function/ {
            for (i = 2; i < NF; i++)
                if ($i == "total")
                    cost += $(i - 1) * ($(i + 1) == "copies" ? 0.1 : 1)
        }
        END { printf "%d %s\n", cost / (draft ~ /try1$/ ? 2 : 1), draft }
    ' "$draft.log" >"$draft.cost"
}

case "$*" in
*-fprofile-use*) ;;
*) exec "$@" -o "$object" ;;
esac

try 1 -join-globalcopies=false "$@" &
try 2 -join-globalcopies=false "$@" -mllvm -large-interval-freq-threshold=1000000 &
try 3 -join-globalcopies=true "$@" &
wait
sort -n "$object".try*.cost | tee "$object.try"
read -r _ best <"$object.try"
mv "$best" "$object"
