// Text files that the build puts into the compiler, so that it needs none beside it.
#pragma once

#include <span>
#include <string_view>

namespace clinker {

struct EmbeddedFile {
  std::string_view Name; ///< its path below the folder given to clinker_embed
  std::string_view Text;
};

} // namespace clinker
