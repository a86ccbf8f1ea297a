// The C++ methods and C functions that a stub has for a module's entry points.
#pragma once

#include "compiler/stub/Names.h"
#include "runtime/format/module.h"

namespace clinker {

/// What the stub of a model with state has besides its graphs and variables.
inline constexpr std::array<std::string_view, 3> StateMethods{"reset", "save", "load"};

struct StubInterface {
  std::string Results; ///< a struct for each entry with several outputs
  std::string MethodDeclarations;
  std::string MethodDefinitions;
  std::string FunctionDeclarations;
  std::string FunctionDefinitions;
  /// The variables' sizes: as parameters that follow others, twice, and as arguments.
  std::string DeclaredSizes, NumberedSizes, SizeList;
};

/// Each C function's name starts with `Prefix` and an underscore.
StubInterface writeInterface(const format::Module &Module, const std::string &Prefix,
                             PossibleMacros &Macros);

} // namespace clinker
