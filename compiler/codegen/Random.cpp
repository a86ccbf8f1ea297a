// The words of a random stream. Threefry gives four at a time, which neighbouring lanes share.

#include "compiler/codegen/Evaluator.h"

#include <fmt/core.h>

namespace clinker {

static constexpr unsigned WordsPerBlock = 4;

std::string Evaluator::drawn(const Term *T) {
  unsigned Lanes = T->lanes();
  llvm::ArrayRef<const Term *> Stream = llvm::ArrayRef(T->Operands).drop_back();
  const Term *Position = T->Operands.back();
  auto Call = [&](const std::string &Helper, unsigned Width, const Term *At) {
    std::string Arguments;
    for (const Term *Operand : Stream)
      Arguments += value(Operand, Width) + ", ";
    Arguments += value(At, Width);
    return fmt::format("{}({})", helpers("clk_threefry_" + Helper, DType::u32, Width), Arguments);
  };
  auto Widened = [&](const std::string &Words) {
    return fmt::format("convert_{}({})", registerType(T->Type, Lanes), Words);
  };

  bool IsRun = Lanes >= WordsPerBlock && Position->K == Term::Position &&
               strideOf(Position, laneVariable(Lanes)) == Expr(1) &&
               llvm::all_of(Stream, [](const Term *Part) { return Part->lanes() == 1; });
  if (!IsRun)
    return Widened(Call("word", Lanes, Position));
  const Term *First = laneOf(Position, Lanes, 0);
  std::string Shared = Call("run" + std::to_string(Lanes), Lanes / WordsPerBlock, First);
  if (knownMultiple(laneOf(Position->At, Lanes, 0)[0], WordsPerBlock))
    return Widened(Shared);
  std::string Apart = Call("word", Lanes, Position);
  return Widened(fmt::format("{} % {} == 0 ? {} : {}", value(First), WordsPerBlock, Shared, Apart));
}

} // namespace clinker
