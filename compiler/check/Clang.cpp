#include "compiler/check/Clang.h"

#include "compiler/support/Embedded.h"

#include "clang/AST/Attr.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendActions.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Tooling/Tooling.h"

namespace clinker {

/// Clang's header of OpenCL's types. It is embedded, so that an install can be moved.
std::span<const EmbeddedFile> clangHeaders();

namespace {

constexpr llvm::StringLiteral HeaderFolder = "/clinker-builtin/";

/// `Text`, unless null, stands in for the file at `Path`.
bool runClang(const std::string &Path, const std::string *Text, std::vector<std::string> Options,
              std::unique_ptr<clang::FrontendAction> Action, clang::DiagnosticConsumer &Listener) {
  auto Memory = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  auto Files =
      llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(llvm::vfs::getRealFileSystem());
  Files->pushOverlay(Memory);
  for (const EmbeddedFile &Header : clangHeaders())
    Memory->addFile(HeaderFolder + Header.Name, 0, llvm::MemoryBuffer::getMemBuffer(Header.Text));
  if (Text)
    Memory->addFile(Path, 0, llvm::MemoryBuffer::getMemBuffer(*Text));

  // Declaring built-ins on demand is ten times as fast as parsing the header that has them all.
  Options.insert(Options.begin(), {"clang", "-cc1", "-fsyntax-only", "-x", "cl", "-cl-std=CL1.2",
                                   "-nostdsysteminc", "-nobuiltininc", "-finclude-default-header",
                                   "-fdeclare-opencl-builtins", "-isystem", HeaderFolder.str()});
  Options.push_back(Path.starts_with("-") ? "./" + Path : Path);
  auto Manager = llvm::makeIntrusiveRefCnt<clang::FileManager>(clang::FileSystemOptions(), Files);
  clang::tooling::ToolInvocation Invocation(std::move(Options), std::move(Action), Manager.get());
  Invocation.setDiagnosticConsumer(&Listener);
  return Invocation.run();
}

/// Keeps Clang's errors, with their notes, and finds their places in the user's files.
class ErrorCollector : public clang::DiagnosticConsumer {
public:
  void HandleDiagnostic(clang::DiagnosticsEngine::Level Level,
                        const clang::Diagnostic &Info) override {
    DiagnosticConsumer::HandleDiagnostic(Level, Info);
    llvm::SmallString<128> Message;
    Info.FormatDiagnostic(Message);
    Location Loc =
        Info.hasSourceManager() ? placeOf(Info.getSourceManager(), Info.getLocation()) : Location();
    if (Level >= clang::DiagnosticsEngine::Error)
      Errors.emplace_back(Loc, Message.str().str());
    else if (Level == clang::DiagnosticsEngine::Note && Loc && !Errors.empty())
      Errors.back().Notes.push_back({Loc, Message.str().str()});
  }

  /// Nowhere, for a place in Clang's own header.
  Location placeOf(const clang::SourceManager &Sources, clang::SourceLocation At) {
    auto [Id, Offset] = Sources.getDecomposedLoc(Sources.getFileLoc(At));
    clang::OptionalFileEntryRef Entry = Sources.getFileEntryRefForID(Id);
    if (!Entry || Entry->getName().starts_with(HeaderFolder))
      return {};
    const SourceFile *&File = Files[Id];
    if (!File)
      File = SourceFile::create(Entry->getName().str(), Sources.getBufferData(Id).str());
    return {File, Sources.getLineNumber(Id, Offset), Sources.getColumnNumber(Id, Offset)};
  }

  std::vector<Diagnostic> Errors;

private:
  std::map<clang::FileID, const SourceFile *> Files;
};

/// Fills an OpenCLFile in: its tokens as the parser takes them, and the rest from the syntax tree.
class FileReader : public clang::SyntaxOnlyAction {
public:
  FileReader(OpenCLFile &Into, ErrorCollector &Places) : Into(Into), Places(Places) {}

private:
  clang::SourceManager &sources() { return getCompilerInstance().getSourceManager(); }
  clang::ASTContext &tree() { return getCompilerInstance().getASTContext(); }
  Location placeOf(clang::SourceLocation At) { return Places.placeOf(sources(), At); }

  bool BeginSourceFileAction(clang::CompilerInstance &Compiler) override {
    Compiler.getPreprocessor().setTokenWatcher([this](const clang::Token &T) { addToken(T); });
    return true;
  }

  void EndSourceFileAction() override {
    if (!Places.Errors.empty())
      return;
    addDeclarations(*tree().getTranslationUnitDecl());
    for (const auto &Entry : llvm::make_range(sources().fileinfo_begin(), sources().fileinfo_end()))
      if (!Entry.first.getName().starts_with(HeaderFolder))
        Into.Included.push_back(Entry.first.getName().str());
    llvm::sort(Into.Included);
  }

  void addToken(const clang::Token &T) {
    if (T.isAnnotation() || T.is(clang::tok::eof) || !placeOf(T.getLocation()))
      return;
    bool FromMacro = T.getLocation().isMacroID();
    bool IsMember = Last.isOneOf(clang::tok::period, clang::tok::arrow);
    Numbers[T.getLocation()] = Into.Tokens.size();
    // Tokens that a macro brought together must not read as one.
    Into.Tokens.push_back({getCompilerInstance().getPreprocessor().getSpelling(T),
                           T.isAtStartOfLine(),
                           T.hasLeadingSpace() || FromMacro || Last.getLocation().isMacroID() ||
                               T.hasLeadingEmptyMacro(),
                           T.is(clang::tok::identifier) && !IsMember});
    Last = T;
  }

  /// Null for what is not the user's.
  OpenCLToken *tokenAt(clang::SourceLocation At) {
    auto Found = Numbers.find(At);
    return Found == Numbers.end() ? nullptr : &Into.Tokens[Found->second];
  }

  void addDeclarations(const clang::DeclContext &Scope) {
    for (const clang::Decl *D : Scope.decls()) {
      OpenCLToken *Name = D->isImplicit() ? nullptr : tokenAt(D->getLocation());
      if (!Name)
        continue;
      if (llvm::isa<clang::FieldDecl>(D))
        Name->IsName = false;
      else if (Name->IsName && D->isDefinedOutsideFunctionOrMethod())
        Name->Declares = true;
      if (const auto *F = llvm::dyn_cast<clang::FunctionDecl>(D))
        addFunction(*F);
      if (const auto *V = llvm::dyn_cast<clang::VarDecl>(D);
          V && V->isUsed() && !V->hasDefinition())
        Places.Errors.emplace_back(
            placeOf(V->getLocation()),
            "this has no value; give it one here, since no other file is linked");
      if (const auto *Inner = llvm::dyn_cast<clang::DeclContext>(D))
        addDeclarations(*Inner);
    }
  }

  OpenCLValue valueOf(llvm::StringRef Name, clang::QualType Qualified) {
    clang::QualType Type = tree().removeAddrSpaceQualType(Qualified).getUnqualifiedType();
    OpenCLValue Value{Name.str(), Type.getAsString(tree().getPrintingPolicy())};
    if (Type->isBooleanType())
      Value.Type = DType::boolean;
    else if (Type->isIntegerType() || Type->isRealFloatingType())
      Value.Type = dtype_named((Type->isRealFloatingType()    ? "f"
                                : Type->isSignedIntegerType() ? "i"
                                                              : "u") +
                               std::to_string(tree().getTypeSize(Type)));
    return Value;
  }

  void addFunction(const clang::FunctionDecl &F) {
    if (F.isDefined() ? !F.isThisDeclarationADefinition() : !F.isFirstDecl())
      return;
    OpenCLFunction &Own = Into.Functions.emplace_back(
        OpenCLFunction{F.getName().str(), placeOf(F.getLocation()),
                       F.hasAttr<clang::OpenCLKernelAttr>(), F.isDefined()});
    Own.Result = valueOf("", F.getReturnType());
    for (const clang::ParmVarDecl *Parameter : F.parameters())
      Own.Parameters.push_back(valueOf(Parameter->getName(), Parameter->getType()));
    if (const clang::Stmt *Body = F.getBody()) {
      tokenAt(Body->getEndLoc())->EndsBody = true;
      addWork(*Body, 1, Own);
    }
  }

  void addWork(const clang::Stmt &S, double Times, OpenCLFunction &Own) {
    /// The cost model needs some number for how often a loop runs.
    constexpr double AssumedIterations = 16;
    if (llvm::isa<clang::ForStmt, clang::WhileStmt, clang::DoStmt>(S))
      Times *= AssumedIterations;
    if (llvm::isa<clang::BinaryOperator, clang::UnaryOperator, clang::ConditionalOperator>(S))
      Own.Operations += Times;
    if (const auto *Call = llvm::dyn_cast<clang::CallExpr>(&S); Call && Call->getDirectCallee())
      Own.Calls.push_back(
          {Call->getDirectCallee()->getName().str(), placeOf(Call->getExprLoc()), Times});
    for (const clang::Stmt *Part : S.children())
      if (Part)
        addWork(*Part, Times, Own);
  }

  OpenCLFile &Into;
  ErrorCollector &Places;
  clang::Token Last = {};
  llvm::DenseMap<clang::SourceLocation, size_t> Numbers;
};

} // namespace

std::optional<std::string> complaintsAbout(const std::string &Name, const std::string &Text,
                                           bool ForNvidia, bool HasF64) {
  std::vector<std::string> Options{"-w", "-ferror-limit", "3",
                                   HasF64 ? "-cl-ext=-all,+cl_khr_fp64" : "-cl-ext=-all"};
  if (ForNvidia)
    Options.insert(Options.end(), {"-triple", "nvptx64-nvidia-nvcl", "-fgnu-keywords"});
  else
    Options.insert(Options.end(), {"-triple", "spir64"});
  std::string Messages;
  llvm::raw_string_ostream OS(Messages);
  clang::TextDiagnosticPrinter Printer(OS, new clang::DiagnosticOptions);
  if (runClang(Name, &Text, Options, std::make_unique<clang::SyntaxOnlyAction>(), Printer))
    return std::nullopt;
  return Messages;
}

llvm::Expected<OpenCLFile> readOpenCL(const std::string &Path,
                                      llvm::ArrayRef<std::string> IncludeFolders) {
  std::vector<std::string> Options{
      "-triple", "spir64", "-cl-ext=-all,+cl_khr_fp64", "-D__OPENCL_VERSION__=120", "-fno-digraphs",
      // Without carets Clang prints no count of errors of its own.
      "-fno-caret-diagnostics", "-ferror-limit", "20",
      // These give garbage on the device, or do not build there.
      "-Wno-everything", "-Werror=return-type", "-Werror=uninitialized", "-Werror=c23-extensions"};
  for (const std::string &Folder : IncludeFolders)
    Options.insert(Options.end(), {"-I", Folder});
  OpenCLFile File;
  ErrorCollector Collector;
  runClang(Path, nullptr, Options, std::make_unique<FileReader>(File, Collector), Collector);
  if (Collector.Errors.empty())
    return File;
  llvm::Error All = llvm::Error::success();
  for (Diagnostic &One : Collector.Errors)
    All = llvm::joinErrors(std::move(All), llvm::make_error<Diagnostic>(std::move(One)));
  return All;
}

} // namespace clinker
