#include "compiler/codegen/Choices.h"

#include "compiler/codegen/Target.h"

namespace clinker {

int64_t TargetInfo::choose(const char *Name, int64_t Default, std::initializer_list<int64_t> Values,
                           int64_t Most) const {
  if (!Tuning)
    return Default;
  auto Wanted = Tuning->Wanted.find(Name);
  int64_t Chosen = Default;
  for (int64_t Value : Values) {
    if (Value > Most || Value == Default)
      continue;
    Tuning->Offered[Name].insert(Value);
    if (Wanted != Tuning->Wanted.end() && Wanted->second == Value)
      Chosen = Value;
  }
  return Chosen;
}

} // namespace clinker
