"""Prints a graph of the form, and about the number of nodes, that the arguments give."""

import sys

TYPE = "f16[6, 10]"

ROUNDS = {
    "diamonds": [f"{TYPE} = sin(%{{0}})", f"{TYPE} = cos(%{{0}})", f"{TYPE} = mul(%{{1}}, %{{2}})"],
    "shuffles": ["f16[10, 6] = view(%{0}) [i1, i0]", f"{TYPE} = reshape(%{{1}})"],
    "gathers": ["i32[6, 10] = view(%ids, %{0}) lookup [k < 6] [k, i1]"],
}

form, nodes = sys.argv[1], int(sys.argv[2])
print("graph g { %ids: i32[6, 10] = input")
print(f"%0: {'i32[6, 10]' if form == 'gathers' else TYPE} = input")
last = 0
while last < nodes:
    first = last
    for line in ROUNDS[form]:
        last += 1
        print(f"%{last}: {line.format(first, first + 1, first + 2)}")
print(f"%y: {'i32' if form == 'gathers' else 'f16'}[6] = view(%{last}) [i0, 3] output y = %y }}")
