# Puts each line of standard input on line 2 of a graph, which clinker-opt must refuse.
set -e
while read -r line; do
  printf 'graph g { %%x: f32[2, 3] = input %%i: i32[2, 3] = input\n%s }' "$line" | not clinker-opt -
done
