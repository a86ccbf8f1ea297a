"""Prints a graph with more inputs, and one with more outputs, than a kernel can have arguments."""

names = [f"t{i}" for i in range(200)]
print(f"graph inputs({', '.join(f'{name}: f32[N]' for name in names)}) -> (y) {{ y = {' + '.join(names)} }}")
print(f"graph outputs(x: f32[N]) -> ({', '.join(names)}) {{")
for i, name in enumerate(names):
    print(f"  {name} = x + {i}")
print("}")
