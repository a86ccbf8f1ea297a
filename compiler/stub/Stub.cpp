#include "compiler/stub/Stub.h"

#include "compiler/stub/Interface.h"
#include "compiler/support/Diagnostic.h"
#include "compiler/support/Embedded.h"
#include "runtime/format/files.h"
#include "runtime/format/hash.h"
#include "runtime/format/module_file.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <fmt/core.h>

namespace clinker {

std::span<const EmbeddedFile> stubTemplates();

using Fields = llvm::StringMap<std::string>;

/// A module up to this size is a string literal, which needs no second file and costs a C++
/// compiler little. The assembler includes a larger one.
static constexpr size_t LargestLiteral = 1 << 20;
static constexpr size_t BytesPerLine = 96;

/// A template with each @NAME@ replaced, in one pass: a value's own @ stays as it is.
static std::string expand(std::string_view Name, const Fields &Values) {
  const llvm::StringRef Template =
      std::ranges::find(stubTemplates(), Name, &EmbeddedFile::Name)->Text;
  std::string Text;
  bool IsField = false;
  for (llvm::StringRef Piece : llvm::split(Template, '@')) {
    Text += IsField ? llvm::StringRef(Values.at(Piece)) : Piece;
    IsField = !IsField;
  }
  return Text;
}

static llvm::Expected<std::vector<std::string>>
namespaceOf(const format::Module &Module, const StubOptions &Options, PossibleMacros &Macros) {
  if (Options.Namespace.empty())
    return std::vector<std::string>{"clinker", "models", NameScope(Macros).claim(Module.name)};
  std::vector<std::string> Parts;
  llvm::StringRef Path = Options.Namespace;
  Path.consume_front("::");
  for (llvm::StringRef Part : llvm::split(Path, "::")) {
    if (!isFreeIdentifier(Part))
      return errorAt({}, fmt::format("'{}' cannot be a C++ namespace: give names like app::vision, "
                                     "and no keyword",
                                     Options.Namespace));
    Parts.push_back(Part.str());
  }
  return Parts;
}

/// One string literal over many lines, which break where the kernels' text does.
static std::string literalOf(llvm::ArrayRef<format::Bytes> Pieces) {
  std::vector<std::string> Lines;
  for (const format::Bytes &Piece : Pieces) {
    for (llvm::StringRef Rest = format::as_text(Piece.view); !Rest.empty();) {
      const size_t Length =
          std::min(Rest.take_front(BytesPerLine).find('\n'), BytesPerLine - 1) + 1;
      Lines.push_back("    \"" + escapeBytes(Rest.take_front(Length)) + "\"");
      Rest = Rest.substr(Length);
    }
  }
  return llvm::join(Lines, "\n");
}

/// A file name inside an assembler string, inside a C++ string.
static std::string assemblerPath(llvm::StringRef Name) { return escapeBytes(escapeBytes(Name)); }

static void addMacroGuards(const PossibleMacros &Macros, Fields &Values) {
  std::string &Hide = Values["HIDE_MACROS"];
  std::string &Restore = Values["RESTORE_MACROS"];
  for (const std::string &Name : Macros) {
    Hide += fmt::format("#pragma push_macro(\"{0}\")\n#undef {0}\n", Name);
    Restore += fmt::format("#pragma pop_macro(\"{}\")\n", Name);
  }
}

llvm::Expected<std::vector<StubFile>> emitStub(const format::Module &Module,
                                               const StubOptions &Options) {
  if (llvm::StringRef(Module.name).find_first_of("\"\\/\n\r") != llvm::StringRef::npos)
    return errorAt({}, fmt::format("no #include can name '{}.clk.h': rename the model's file "
                                   "without its quote, backslash or line end",
                                   Module.name));
  for (const format::Entry &Entry : Module.entries)
    if (Module.state && llvm::is_contained(StateMethods, Entry.graph))
      return errorAt({}, fmt::format("a model with variables or random numbers has a method '{0}' "
                                     "of its own; rename the graph '{0}'",
                                     Entry.graph));
  PossibleMacros Macros;
  CLINKER_TRY(const std::vector<std::string> Namespace, namespaceOf(Module, Options, Macros));
  const std::string Prefix = llvm::StringRef(llvm::join(Namespace, "_")).rtrim('_').str();
  const StubInterface Interface = writeInterface(Module, Prefix, Macros);

  std::vector<format::Bytes> Data = format::serialize_module(Module);
  size_t Bytes = 0;
  for (const format::Bytes &Piece : Data)
    Bytes += Piece.view.size();
  // The first piece holds the module's checksum, so the source changes whenever the data does.
  const std::string Symbol = Prefix + "_" + format::to_hex(format::hash_of(Data.front().view));

  const std::string Stem = Module.name + ".clk";
  Fields Values{{"NAME", commentText(Module.name)},
                {"HEADER", Stem + ".h"},
                {"FILE", assemblerPath(Stem + ".bin")},
                {"NAMESPACE", llvm::join(Namespace, "::")},
                {"PREFIX", Prefix},
                {"SYMBOL", Symbol},
                {"BYTES", std::to_string(Bytes)},
                {"ALIGNMENT", std::to_string(format::buffer_alignment)},
                {"RESULTS", Interface.Results},
                {"METHODS", Interface.MethodDeclarations},
                {"FUNCTIONS", Interface.FunctionDeclarations},
                {"SIZES", Interface.DeclaredSizes},
                {"SEED", Module.state ? ", uint64_t seed = 0" : ""}};
  if (Module.state) {
    Values["METHODS"].insert(0, expand("state_methods.in", Values));
    Values["FUNCTIONS"].insert(0, expand("state_functions.in", Values));
  }
  addMacroGuards(Macros, Values);

  std::vector<StubFile> Files;
  const bool IsLiteral = Bytes <= LargestLiteral;
  if (IsLiteral)
    Values["LITERAL"] = literalOf(Data);
  else
    Files.push_back({Stem + ".bin", std::move(Data)});
  Files.push_back({Stem + ".h", {format::own_bytes(expand("header.in", Values))}});

  Values["DATA"] = expand(IsLiteral ? "literal.in" : "incbin.in", Values);
  Values["SIZES"] = Interface.NumberedSizes;
  Values["SIZE_LIST"] = Interface.SizeList;
  Values["SEED"] = Module.state ? ", uint64_t seed" : "";
  Values["SEED_VALUE"] = Module.state ? "seed" : "0";
  Values["METHODS"] = Interface.MethodDefinitions;
  Values["FUNCTIONS"] = Interface.FunctionDefinitions;
  Files.push_back({Stem + ".cpp", {format::own_bytes(expand("source.in", Values))}});
  return Files;
}

} // namespace clinker
