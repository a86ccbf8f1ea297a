// The C++ methods and C functions that a stub has for a module's entry points.
#pragma once

#include "compiler/stub/Names.h"
#include "runtime/format/module.h"

namespace clinker {

struct StubInterface {
  std::string Results; ///< a struct for each entry with several outputs
  std::string MethodDeclarations;
  std::string MethodDefinitions;
  std::string FunctionDeclarations;
  std::string FunctionDefinitions;
};

/// Each C function's name starts with `Prefix` and an underscore.
StubInterface writeInterface(const format::Module &Module, const std::string &Prefix,
                             PossibleMacros &Macros);

} // namespace clinker
