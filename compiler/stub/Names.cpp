#include "compiler/stub/Names.h"

#include "compiler/support/Words.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <fmt/core.h>

namespace clinker {

/// The keywords of C and C++, then the lower-case macros of their libraries and of GNU compilers.
static constexpr llvm::StringRef ReservedWords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await "
    "co_return co_yield compl concept const const_cast consteval constexpr constinit continue "
    "decltype default delete do double dynamic_cast else enum explicit export extern false float "
    "for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator "
    "or or_eq private protected public register reinterpret_cast requires restrict return short "
    "signed sizeof static static_assert static_cast struct switch template this thread_local throw "
    "true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void "
    "volatile while xor xor_eq "
    "alloca assert complex defined errno i386 imaginary linux math_errhandling noreturn offsetof "
    "setjmp stderr stdin stdout unix va_arg va_copy va_end va_start NULL";

/// Besides keywords, the types that a stub's declarations use: a parameter would hide them.
static bool isReserved(llvm::StringRef Name) {
  const bool IsIntegerType =
      Name.ends_with("_t") && (Name.starts_with("int") || Name.starts_with("uint") ||
                               Name.starts_with("char") || Name == "wchar_t" || Name == "size_t");
  return IsIntegerType || Name == "clinker_tensor" ||
         llvm::is_contained(llvm::split(ReservedWords, ' '), Name);
}

static std::string spell(llvm::StringRef Name) { return identifierLike(Name, 'n'); }

bool isFreeIdentifier(llvm::StringRef Name) { return spell(Name) == Name && !isReserved(Name); }

std::string NameScope::claim(llvm::StringRef Name) {
  const std::string Base = spell(Name);
  std::string Chosen = isReserved(Base) ? Base + "_" : Base;
  for (int Count = 2; !Taken.insert(Chosen).second; ++Count)
    Chosen = spell(fmt::format("{}_{}", Base, Count));
  if (llvm::isUpper(Chosen.front()))
    Macros.insert(Chosen);
  return Chosen;
}

std::string escapeBytes(llvm::StringRef Bytes) {
  std::string Text;
  for (unsigned char C : Bytes) {
    if (C == '\n')
      Text += "\\n";
    else if (llvm::isPrint(C) && C != '"' && C != '\\' && C != '?')
      Text += static_cast<char>(C);
    else
      Text += {'\\', char('0' + (C >> 6)), char('0' + (C >> 3 & 7)), char('0' + (C & 7))};
  }
  return Text;
}

} // namespace clinker
