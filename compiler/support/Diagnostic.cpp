#include "compiler/support/Diagnostic.h"

#include "llvm/Support/Path.h"

#include <deque>

namespace clinker {

const SourceFile *SourceFile::create(std::string Path, std::string Text) {
  static std::deque<SourceFile> Files;
  SourceFile &File = Files.emplace_back();
  File.Path = std::move(Path);
  File.Text = std::move(Text);
  File.LineStarts.push_back(0);
  for (size_t I = 0; I < File.Text.size(); ++I)
    if (File.Text[I] == '\n')
      File.LineStarts.push_back(I + 1);
  return &File;
}

llvm::StringRef SourceFile::line(unsigned Number) const {
  if (Number == 0 || Number > LineStarts.size())
    return {};
  return llvm::StringRef(Text).substr(LineStarts[Number - 1]).split('\n').first.rtrim('\r');
}

std::string Location::str() const {
  return File ? (File->Path + ":" + llvm::Twine(Line) + ":" + llvm::Twine(Column)).str() : "";
}

std::string Location::brief() const { return llvm::sys::path::filename(str()).str(); }

char Diagnostic::ID;

static void logRemark(llvm::raw_ostream &OS, const Diagnostic::Remark &R, llvm::StringRef Kind) {
  if (R.Loc)
    OS << R.Loc.str() << ": ";
  OS << Kind << ": " << R.Message;
  if (!R.Loc || R.Loc.File->Text.empty())
    return;
  llvm::StringRef Line = R.Loc.File->line(R.Loc.Line);
  OS << "\n" << Line << "\n";
  // Tabs are kept, and UTF-8 continuation bytes take no room, so that the caret lines up.
  for (char C : Line.take_front(R.Loc.Column - 1))
    if ((C & 0xC0) != 0x80)
      OS << (C == '\t' ? '\t' : ' ');
  OS << "^";
}

void Diagnostic::log(llvm::raw_ostream &OS) const {
  logRemark(OS, Main, "error");
  for (const Remark &Note : Notes)
    logRemark(OS << "\n", Note, "note");
}

} // namespace clinker
