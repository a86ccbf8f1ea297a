# Script mode: writes OUTPUT, a C++ file whose FUNCTION returns the text of FILES below FOLDER.
set(rows "")
foreach(file IN LISTS FILES)
  file(READ "${FOLDER}/${file}" text)
  string(APPEND rows "      {\"${file}\", R\"clinker_text(${text})clinker_text\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"compiler/support/Embedded.h\"

namespace clinker {
std::span<const EmbeddedFile> ${FUNCTION}() {
  static const EmbeddedFile Files[] = {
${rows}  };
  return Files;
}
} // namespace clinker
")
