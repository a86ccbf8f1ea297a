// A scalar OpenCL C function of the user's, as the IR and the code generator know it.
#pragma once

#include <string>
#include <vector>

namespace clinker {

struct ExternFunction {
  std::string Symbol;    ///< its name in the kernels
  unsigned Cost = 1;     ///< as in Elementwise.def
  bool NeedsF64 = false; ///< its text names `double`
  /// Its declaration and all that it needs, each after those that it uses. They hold no macro.
  std::vector<std::string> Definitions = {};

  /// Keeps a function for the life of the process. Equal ones are one pointer.
  static const ExternFunction *intern(ExternFunction Function);
  auto operator<=>(const ExternFunction &) const = default;
};

} // namespace clinker
