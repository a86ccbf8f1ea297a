// Finds, reads and parses the files of a program, each once, and looks names up in them.
#pragma once

#include "compiler/frontend/Syntax.h"
#include "compiler/onnx/Importer.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringMap.h"

#include <deque>
#include <set>

namespace clinker::frontend {

/// A name at the top level of a file.
struct Declaration {
  Location Loc;
  const Module *Home;
  Value Meaning = {};                ///< a function or an imported module,
  const Binding *Constant = nullptr; ///< or a constant, which each graph evaluates for itself
};

struct Module {
  bool IsLibrary = false;
  std::deque<FileSyntax> Files; ///< one, but for the library
  llvm::StringMap<Declaration> Names;
  /// The files imported without `as`, directly or through each other.
  llvm::SetVector<const Module *> Opened;

  /// Its own declaration of the name, or else those of the files that it has opened.
  llvm::SmallVector<const Declaration *, 1> find(llvm::StringRef Name) const;
  std::vector<llvm::StringRef> visibleNames() const;
};

/// The standard library: the files of compiler/stdlib as one module.
const Module &library();
/// The files of compiler/onnx/operators, which programs know as `onnx`.
const Module &onnxLibrary();
OnnxOperators onnxOperators();

class Loader {
public:
  Loader(std::vector<std::string> IncludeFolders, OnnxOptions Onnx)
      : Folders(std::move(IncludeFolders)), Onnx(std::move(Onnx)) {}

  /// The module of a file, with all that it imports. `From` is the import that asks for it, if any.
  llvm::Expected<const Module *> module(const std::string &Path, Location From);
  /// The path of a file that the source at `From` names; it is counted among FilesRead.
  llvm::Expected<std::string> locate(llvm::StringRef Name, Location From);
  /// A constant node, in no graph, for a tensor of a file. A file's only tensor needs no `Name`.
  llvm::Expected<Node> tensor(llvm::StringRef File, const std::string &Name, Location From);

  llvm::SetVector<std::string, std::vector<std::string>, std::set<std::string>> FilesRead;
  /// The inputs whose values were needed at compile time, which failed the build.
  std::set<std::string> DecidingInputs;

private:
  /// The text of an ONNX model, whose weights are kept for its `load`s.
  llvm::Expected<std::string> translate(const std::string &Path, Location From);
  static std::string realPath(const std::string &Path);
  llvm::Expected<const Module *> externModule(const std::string &Path);
  llvm::Error addImport(Module &Importer, const Import &Line);

  std::vector<std::string> Folders;
  OnnxOptions Onnx;
  std::map<std::string, Module> Modules, ExternModules; ///< by real path
  std::vector<const Module *> Importing;
  std::map<std::pair<std::string, std::string>, Node> Tensors; ///< by path and name
};

} // namespace clinker::frontend
