// Reads the text that Printer.h writes. docs/ir.md describes the syntax.
#pragma once

#include "compiler/ir/Graph.h"

namespace clinker {

/// Checks the syntax only: Verifier.h checks the rest. What has no `at` is located in `File`.
llvm::Expected<Program> parseProgram(const SourceFile &File);

} // namespace clinker
