// How a model's names, strings and small tensors are written in the language.
#pragma once

#include "runtime/format/tensor_file.h"

#include "llvm/ADT/StringSet.h"

namespace clinker {

/// What a value's identifier is, unless an earlier one has taken it.
std::string identifierStem(llvm::StringRef Name);

/// The names of one generated file, none of which hides a word that the file needs.
class Identifiers {
public:
  Identifiers();
  /// A new plain name that is like `Name`.
  std::string claim(llvm::StringRef Name);
  /// That very name, in backquotes unless it is plain. Throws format::Error if none can hold it.
  std::string keep(llvm::StringRef Name);

private:
  llvm::StringSet<> Taken;
  llvm::StringMap<unsigned> Repeats;
};

std::string stringLiteral(llvm::StringRef Text);
/// An expression for a tensor that is small enough to read. A number stands for an f32, an i64 or
/// a bool with no axes, and a list for an i64 with one.
std::optional<std::string> tensorLiteral(const format::HostTensor &Tensor);

} // namespace clinker
