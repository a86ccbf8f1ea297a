// Writes the IR as text that Parser.h reads back. docs/ir.md describes the syntax.
#pragma once

#include "compiler/ir/Graph.h"

namespace clinker {

enum class Locations : uint8_t { Hide, Show };

void print(llvm::raw_ostream &OS, const Program &P, Locations Mode = Locations::Hide);

/// The word that a node is printed with: its operator's name, or its kind's.
llvm::StringRef keywordOf(const Node &N);

// The words of each enumeration, in its order.
inline constexpr llvm::StringRef OpNames[] = {
    "input",  "splat", "constant", "index", "elementwise", "extern", "reshape", "view", "place",
    "reduce", "scan",  "scatter",  "sort",  "update",      "check",  "kernel",  "loop", "result"};
inline constexpr llvm::StringRef ReducerNames[] = {"sum", "product", "max",
                                                   "min", "argmax",  "argmin"};
inline constexpr llvm::StringRef ParameterKindNames[] = {"tensor", "scalar", "size"};

} // namespace clinker
