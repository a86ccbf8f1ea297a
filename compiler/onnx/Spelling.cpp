#include "compiler/onnx/Spelling.h"

#include "compiler/ir/Scalar.h"
#include "compiler/support/Words.h"
#include "runtime/format/sizes.h"

#include "llvm/ADT/StringExtras.h"

#include <fmt/core.h>

namespace clinker {

/// The language's own words, and those that the importer writes.
static constexpr llvm::StringLiteral Reserved =
    "and as break const continue elif else extern fn for graph if import in loop not or return "
    "size var while false inf nan none true asarray astype load main max min onnx zeros";

/// Enough for the pads of 8 axes, and for the region of 4 that Resize takes.
static constexpr size_t MostIntegers = 16, MostFloats = 8;

Identifiers::Identifiers() {
  for (llvm::StringRef Word : llvm::split(Reserved, ' '))
    Taken.insert(Word);
  for (const DTypeInfo &Row : dtype_table)
    Taken.insert(Row.name);
}

static std::string plain(llvm::StringRef Name) { return identifierLike(Name, 'v'); }

std::string identifierStem(llvm::StringRef Name) {
  Name.consume_back("_output_0"); // as PyTorch names nearly all values
  return plain(Name);
}

std::string Identifiers::claim(llvm::StringRef Name) {
  std::string Stem = identifierStem(Name), Chosen = Stem;
  while (!Taken.insert(Chosen).second)
    Chosen = fmt::format("{}_{}", Stem, ++Repeats[Stem]);
  return Chosen;
}

std::string Identifiers::keep(llvm::StringRef Name) {
  if (Name.empty() || Name.find_first_of("`\r\n") != llvm::StringRef::npos)
    throw format::Error(fmt::format("an input or output is named {}; rename it, with no backquote "
                                    "or line end",
                                    stringLiteral(Name)));
  return plain(Name) == Name && Taken.insert(Name).second ? Name.str() : "`" + Name.str() + "`";
}

std::string stringLiteral(llvm::StringRef Text) {
  std::string Literal = "\"";
  for (char C : Text) {
    if (C == '"' || C == '\\')
      Literal += '\\';
    Literal += static_cast<unsigned char>(C) < ' ' ? '?' : C;
  }
  return Literal + "\"";
}

std::optional<std::string> tensorLiteral(const format::HostTensor &Tensor) {
  DType Type = Tensor.dtype;
  size_t Rank = Tensor.shape.size(), Count = Tensor.data.view.size() / size_of(Type);
  if (Count == 0)
    return fmt::format("zeros({}, {})", format::shape_text(Tensor.shape), name_of(Type));
  if (Count > (Rank > 1 ? 1 : is_float(Type) ? MostFloats : MostIntegers))
    return std::nullopt;
  std::vector<std::string> Numbers;
  for (size_t I = 0; I < Count; ++I)
    Numbers.push_back(Scalar::load(Type, &Tensor.data.view[I * size_of(Type)]).str());
  std::string Text = std::string(Rank, '[') + llvm::join(Numbers, ", ") + std::string(Rank, ']');
  if (Type == DType::i64 ? Rank <= 1 : Rank == 0 && (Type == DType::f32 || Type == DType::boolean))
    return Text;
  return fmt::format("asarray({}, {})", Text, name_of(Type));
}

} // namespace clinker
