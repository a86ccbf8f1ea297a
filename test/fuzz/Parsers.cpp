// The libFuzzer target for every file that Clinker reads. CLINKER_FUZZ names the kind, by its
// extension. A refusal passes; a crash, a hang or a broken result does not.

#include "compiler/frontend/Frontend.h"
#include "compiler/ir/Parser.h"
#include "compiler/ir/Printer.h"
#include "compiler/ir/Verifier.h"
#include "runtime/format/files.h"
#include "runtime/format/hash.h"
#include "runtime/format/module_file.h"
#include "runtime/format/sizes.h"
#include "runtime/format/tuning_file.h"

#include <cstring>
#include <fstream>

using namespace clinker;

namespace {

/// The message is written, since that reads the source at the error's location.
bool isRefusal(llvm::Error Outcome) { return !llvm::toString(std::move(Outcome)).empty(); }

void readModel(const std::string &Path) {
  llvm::Expected<FrontendResult> Result = buildProgram(Path);
  if (isRefusal(Result.takeError()))
    return;
  for (const Graph &G : Result->Built.Graphs)
    llvm::cantFail(verify(G));
}

void readIR(const std::string &Text) {
  llvm::Expected<Program> Parsed = parseProgram(*SourceFile::create("input.ir", Text));
  if (isRefusal(Parsed.takeError()) ||
      llvm::any_of(Parsed->Graphs, [](const Graph &G) { return isRefusal(verify(G)); }))
    return;
  std::string Printed;
  llvm::raw_string_ostream OS(Printed);
  print(OS, *Parsed, Locations::Show);
  llvm::cantFail(parseProgram(*SourceFile::create("printed.ir", Printed)));
}

/// Mends the header's length and checksum, which would keep every change from the parser.
void readModule(std::string Data) {
  constexpr size_t LengthAt = 16, HashAt = 24, BodyAt = 40;
  if (Data.size() >= BodyAt) {
    std::span<const std::byte> Body = std::as_bytes(std::span(Data)).subspan(BodyAt);
    uint64_t Length = Body.size();
    std::memcpy(&Data[LengthAt], &Length, sizeof Length);
    std::memcpy(&Data[HashAt], format::hash_of(Body).data(), BodyAt - HashAt);
  }
  for (const format::Entry &Entry : format::parse_module(format::own_bytes(Data)).entries)
    format::evaluate_sizes(Entry, std::vector<int64_t>(Entry.symbols.size(), 6), {});
}

void readTensors(const std::string &Path) {
  for (const format::HostTensor &Read : format::read_tensors(Path, [](auto &) { return true; })) {
    if (Read.data.view.size() != format::byte_count(Read.dtype, Read.shape))
      std::abort();
    format::hash_of(Read.data.view); // touches each byte
  }
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char *Data, size_t Size) {
  static const std::string Kind = std::getenv("CLINKER_FUZZ"), Path = "input." + Kind;
  std::string Contents(Data, Size);
  std::ofstream(Path) << Contents;
  try {
    if (Kind == "clk" || Kind == "onnx")
      readModel(Path);
    else if (Kind == "ir")
      readIR(Contents);
    else if (Kind == "module")
      readModule(Contents);
    else if (Kind == "tuning")
      format::TuningFile(Contents).text();
    else
      readTensors(Path);
  } catch (const format::Error &) {
    if (Kind == "clk" || Kind == "onnx" || Kind == "ir")
      throw; // the compiler returns its errors
  }
  return 0;
}
