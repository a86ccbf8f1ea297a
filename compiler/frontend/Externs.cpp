// `extern "file.cl"`: the file becomes a module of functions, and a call to one becomes a node.

#include "compiler/frontend/Evaluator.h"
#include "compiler/frontend/ExternFile.h"
#include "compiler/frontend/Tensors.h"

namespace clinker::frontend {

llvm::Expected<const Module *> Loader::externModule(const std::string &Path) {
  auto [Entry, IsNew] = ExternModules.try_emplace(realPath(Path));
  Module &Loaded = Entry->second;
  if (!IsNew)
    return &Loaded;
  CLINKER_TRY(OpenCLFile File, readOpenCL(Path, Folders));
  FilesRead.insert(File.Included.begin(), File.Included.end());
  // No name that the code generator makes ends like this.
  std::string Suffix = "_cl" + std::to_string(ExternModules.size());
  std::vector<Function> &Functions = Loaded.Files.emplace_back().Functions;
  for (ExternDeclaration &Each : externDeclarations(std::move(File), Suffix)) {
    auto Own = std::make_shared<const ExternDeclaration>(std::move(Each));
    const OpenCLFunction &Signature = Own->Signature;
    Function &F = Functions.emplace_back(
        Function{.Name = Signature.Name, .Loc = Signature.Loc, .Home = &Loaded, .Extern = Own});
    for (const OpenCLValue &Parameter : Signature.Parameters)
      F.Parameters.push_back({Parameter.Name, Signature.Loc});
  }
  for (const Function &F : Functions)
    Loaded.Names.try_emplace(F.Name, Declaration{F.Loc, &Loaded, &F});
  return &Loaded;
}

static llvm::Error withNote(llvm::Error Failure, Diagnostic::Remark Note) {
  return llvm::handleErrors(std::move(Failure), [&](std::unique_ptr<Diagnostic> Found) {
    Found->Notes.insert(Found->Notes.begin(), Note);
    return llvm::Error(std::move(Found));
  });
}

/// An argument is converted only as it would be beside a tensor of the parameter's dtype.
static llvm::Expected<Node *> argumentFor(Context &C, const OpenCLFunction &Callee,
                                          const OpenCLValue &Parameter, const Value &Given) {
  DType Wanted = Parameter.Type.value();
  Node Example{.Type = {Wanted, {}}};
  CLINKER_TRY(DType Common, commonDType(C, {&Example, Given}));
  if (Common == Wanted)
    return toTensor(C, Given, Wanted);
  return withNote(
      C.fail("'{}' takes '{}' as {}, which is {}, but is given {}; convert it with "
             "astype",
             {Callee.Name, Parameter.Name, Parameter.TypeText, Wanted, Given.describe()}),
      {Callee.Loc, "it is declared here"});
}

Evaluator::Result Evaluator::callExtern(const ExternDeclaration &Callee, const Scope &Arguments) {
  const OpenCLFunction &Signature = Callee.Signature;
  if (!Callee.Code)
    return withNote(
        C.fail("a model cannot call '{}': {}", {Signature.Name, Callee.Refusal.Message}),
        {Callee.Refusal.Loc, "see here"});
  Node Call{Op::Extern, {Signature.Result.Type.value(), {}}, {}, Callee.Code};
  for (const OpenCLValue &Parameter : Signature.Parameters) {
    CLINKER_TRY(Node * X, argumentFor(C, Signature, Parameter, Arguments.Names.at(Parameter.Name)));
    CLINKER_TRY(Call.Type.Sizes, broadcastShapes(C, Call.shape(), X->shape()));
    Call.Operands.push_back(X);
  }
  for (Node *&X : Call.Operands) {
    CLINKER_TRY(X, toTensor(C, X, X->dtype(), Call.shape()));
  }
  return C.add(std::move(Call));
}

} // namespace clinker::frontend
