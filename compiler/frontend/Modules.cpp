#include "compiler/frontend/Modules.h"

#include "compiler/frontend/Limits.h"
#include "compiler/support/Embedded.h"
#include "runtime/format/tensor_file.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

namespace clinker {
std::span<const EmbeddedFile> libraryFiles();
std::span<const EmbeddedFile> onnxFiles();
} // namespace clinker

namespace clinker::frontend {

llvm::SmallVector<const Declaration *, 1> Module::find(llvm::StringRef Name) const {
  if (auto Own = Names.find(Name); Own != Names.end())
    return {&Own->second};
  llvm::SmallVector<const Declaration *, 1> Found;
  for (const Module *Other : Opened)
    if (auto Theirs = Other->Names.find(Name); Theirs != Other->Names.end())
      Found.push_back(&Theirs->second);
  return Found;
}

std::vector<llvm::StringRef> Module::visibleNames() const {
  std::vector<llvm::StringRef> Visible(Names.keys().begin(), Names.keys().end());
  for (const Module *Other : Opened)
    llvm::append_range(Visible, Other->Names.keys());
  return Visible;
}

static llvm::Error declare(Module &Home, llvm::StringRef Name, const Declaration &New) {
  // Outside the file, a name with backquotes and one without would be the same.
  std::string Twin = Name.starts_with("`") ? unquoted(Name).str() : "`" + Name.str() + "`";
  auto [Old, IsNew] = Home.Names.try_emplace(Home.Names.contains(Twin) ? Twin : Name.str(), New);
  if (IsNew)
    return llvm::Error::success();
  auto [First, Second] =
      std::minmax(Old->second.Loc, New.Loc, [](Location A, Location B) { return A.Line < B.Line; });
  return errorAt(Second, fillIn("'{}' is already declared on line {}", {Name, First.Line}));
}

static llvm::Error addFile(Module &Home, const SourceFile &File) {
  CLINKER_TRY(FileSyntax Parsed, parse(File));
  FileSyntax &Syntax = Home.Files.emplace_back(std::move(Parsed));
  for (Function &F : Syntax.Functions) {
    F.Home = &Home;
    CLINKER_CHECK(declare(Home, F.Name, {F.Loc, &Home, &std::as_const(F)}));
  }
  for (const Binding &Constant : Syntax.Constants)
    CLINKER_CHECK(declare(Home, Constant.Name, {Constant.Loc, &Home, {}, &Constant}));
  return llvm::Error::success();
}

static void fillLibrary(Module &Library, std::span<const EmbeddedFile> Files) {
  if (Library.Files.empty())
    for (const EmbeddedFile &File : Files)
      llvm::cantFail(addFile(Library, *SourceFile::create("stdlib/" + std::string(File.Name),
                                                          std::string(File.Text))));
}

const Module &library() {
  static Module Library{.IsLibrary = true};
  fillLibrary(Library, libraryFiles());
  return Library;
}

const Module &onnxLibrary() {
  static Module Library{.IsLibrary = true};
  fillLibrary(Library, onnxFiles());
  Library.Opened.insert(&library());
  return Library;
}

OnnxOperators onnxOperators() {
  OnnxOperators Operators;
  for (const FileSyntax &File : onnxLibrary().Files)
    for (const Function &F : File.Functions)
      if (!F.Name.starts_with("_"))
        llvm::append_range(Operators[F.Name],
                           llvm::map_range(F.Parameters, std::mem_fn(&Binding::Name)));
  return Operators;
}

static Node constantOf(const format::HostTensor &Read) {
  return {Op::Constant, {Read.dtype, Shape(Read.shape.begin(), Read.shape.end())}, {}, Read.data};
}

/// The file's text in UTF-8, with no byte order mark and with "\n" at the end of each line.
static llvm::Expected<std::string> readText(const std::string &Path, Location From) {
  auto Buffer = llvm::MemoryBuffer::getFile(Path);
  if (!Buffer)
    return errorAt(From, fillIn("cannot read '{}': {}", {Path, Buffer.getError().message()}));
  llvm::StringRef Bytes = (*Buffer)->getBuffer();
  if (llvm::hasUTF16ByteOrderMark({Bytes.data(), Bytes.size()}))
    return errorAt(From, fillIn("'{}' is in UTF-16; save it as UTF-8", {Path}));
  Bytes.consume_front("\xEF\xBB\xBF");
  std::string Text = llvm::join(llvm::split(Bytes, "\r\n"), "\n");
  std::ranges::replace(Text, '\r', '\n');
  return Text;
}

llvm::Expected<std::string> Loader::translate(const std::string &Path, Location From) {
  CLINKER_TRY(ImportedModel Model, importOnnx(Path, onnxOperators(),
                                              From ? OnnxOptions{Onnx.HalfPrecision} : Onnx, From));
  FilesRead.insert(Model.FilesRead.begin(), Model.FilesRead.end());
  llvm::SmallString<128> Located = llvm::sys::path::parent_path(Path);
  llvm::sys::path::append(Located, llvm::sys::path::filename(Path));
  for (const format::HostTensor &Weight : Model.Weights)
    Tensors[{Located.str().str(), Weight.name}] = constantOf(Weight);
  return std::move(Model.Text);
}

llvm::Expected<const Module *> Loader::module(const std::string &Path, Location From) {
  auto [Entry, IsNew] = Modules.try_emplace(realPath(Path));
  Module &Loaded = Entry->second;
  if (llvm::is_contained(Importing, &Loaded))
    return errorAt(From, fillIn("'{}' imports itself through this line; move what the files share "
                                "to a file of its own",
                                {Path}));
  if (!IsNew)
    return &Loaded;
  if (Importing.size() > limits::ImportDepth)
    return errorAt(From, fillIn("imports are nested more than {} deep", {limits::ImportDepth}));
  FilesRead.insert(Path);
  CLINKER_TRY(std::string Text, isOnnxFile(Path) ? translate(Path, From) : readText(Path, From));
  CLINKER_CHECK(addFile(Loaded, *SourceFile::create(Path, std::move(Text))));
  Importing.push_back(&Loaded);
  auto Done = llvm::make_scope_exit([&] { Importing.pop_back(); });
  for (const Import &Line : Loaded.Files.front().Imports)
    CLINKER_CHECK(addImport(Loaded, Line));
  return &Loaded;
}

std::string Loader::realPath(const std::string &Path) {
  llvm::SmallString<128> Real;
  // Where there is none, reading the file gives the reason, or it is a pipe.
  return llvm::sys::fs::real_path(Path, Real) ? Path : Real.str().str();
}

llvm::Error Loader::addImport(Module &Importer, const Import &Line) {
  CLINKER_TRY(std::string Path, locate(Line.Path, Line.Loc));
  std::string Extension = llvm::sys::path::extension(Path).lower();
  if (Line.IsExtern ? Extension == ".clk" || Extension == ".onnx" : Extension == ".cl")
    return errorAt(Line.Loc, "'extern' reads OpenCL C, and 'import' reads .clk and .onnx files");
  CLINKER_TRY(const Module *Imported, Line.IsExtern ? externModule(Path) : module(Path, Line.Loc));
  if (!Line.Alias.empty())
    return declare(Importer, Line.Alias, {Line.Loc, &Importer, Imported});
  Importer.Opened.insert(Imported);
  Importer.Opened.set_union(Imported->Opened);
  return llvm::Error::success();
}

llvm::Expected<std::string> Loader::locate(llvm::StringRef Name, Location From) {
  std::vector<std::string> Searched{llvm::sys::path::parent_path(From.File->Path).str()};
  llvm::append_range(Searched, Folders);
  for (const std::string &Folder : Searched) {
    llvm::SmallString<128> Path(llvm::sys::path::is_absolute(Name) ? "" : Folder);
    llvm::sys::path::append(Path, Name);
    if (llvm::sys::fs::is_regular_file(Path)) {
      FilesRead.insert(Path.str().str());
      return Path.str().str();
    }
  }
  return errorAt(From,
                 fillIn("cannot find '{}' beside this file or in a folder given with -I", {Name}));
}

llvm::Expected<Node> Loader::tensor(llvm::StringRef File, const std::string &Name, Location From) {
  CLINKER_TRY(std::string Path, locate(File, From));
  if (auto Known = Tensors.find({Path, Name}); Known != Tensors.end())
    return Known->second;
  try {
    return Tensors[{Path, Name}] = constantOf(format::read_tensor(Path, Name));
  } catch (const format::Error &Problem) {
    return errorAt(From, Problem.what());
  }
}

} // namespace clinker::frontend
