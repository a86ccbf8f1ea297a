// Clang, as the compiler uses it. Its headers are slow to compile, so only Clang.cpp sees them.
#pragma once

#include "compiler/support/Diagnostic.h"
#include "runtime/format/dtype.h"

#include "llvm/ADT/ArrayRef.h"

#include <optional>

namespace clinker {

/// Clang's messages about a program that is in no file, or nothing if it accepts it as OpenCL
/// C 1.2.
std::optional<std::string> complaintsAbout(const std::string &Name, const std::string &Text,
                                           bool ForNvidia, bool HasF64);

/// A token of the user's OpenCL C, after its macros have been expanded.
struct OpenCLToken {
  std::string Text;
  bool StartsLine = false, FollowsSpace = false;
  bool IsName = false;   ///< an identifier, and no member's
  bool Declares = false; ///< it names a function, constant, type or enumerator of the file's scope
  bool EndsBody = false; ///< the last brace of a function
};

struct OpenCLValue {
  std::string Name;
  std::string TypeText;
  std::optional<DType> Type; ///< none unless it is a scalar
};

struct OpenCLFunction {
  std::string Name;
  Location Loc;
  bool IsKernel = false, IsDefined = false;
  OpenCLValue Result = {};
  std::vector<OpenCLValue> Parameters = {};
  /// Its own operators, with those of a loop counted several times.
  double Operations = 0;
  struct Call {
    std::string Name;
    Location Loc;
    double Times;
  };
  std::vector<Call> Calls = {};
};

struct OpenCLFile {
  std::vector<OpenCLToken> Tokens;
  /// Each definition, and the declaration of each function that has none.
  std::vector<OpenCLFunction> Functions;
  std::vector<std::string> Included;
};

/// Reads a file of OpenCL C 1.2. The error is Clang's own, as a Diagnostic or a list of them.
llvm::Expected<OpenCLFile> readOpenCL(const std::string &Path,
                                      llvm::ArrayRef<std::string> IncludeFolders);

} // namespace clinker
