// The few functions and constants that the language cannot write for itself.
#pragma once

#include "compiler/frontend/Context.h"

namespace clinker::frontend {

struct Builtin {
  llvm::StringLiteral Name; ///< one that begins with "_" is the library's alone
  unsigned Least, Most;     ///< arguments, all given by position
  llvm::Expected<Value> (*Run)(Context &, llvm::ArrayRef<Value>);
};

/// len, range, assert and the like.
llvm::ArrayRef<Builtin> compileTimeBuiltins();
/// The IR's primitives, on which the library is written.
llvm::ArrayRef<Builtin> tensorBuiltins();
/// Random draws, and what optimizers do to variables.
llvm::ArrayRef<Builtin> stateBuiltins();
/// grad, and the ways to change what it finds.
llvm::ArrayRef<Builtin> gradientBuiltins();

/// Base.Name, for anything but a module.
llvm::Expected<Value> attribute(Context &C, const Value &Base, llvm::StringRef Name);

} // namespace clinker::frontend
