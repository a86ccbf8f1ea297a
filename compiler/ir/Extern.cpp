#include "compiler/ir/Extern.h"

#include <set>

namespace clinker {

const ExternFunction *ExternFunction::intern(ExternFunction Function) {
  static auto &Known = *new std::set<ExternFunction>;
  return &*Known.insert(std::move(Function)).first;
}

} // namespace clinker
